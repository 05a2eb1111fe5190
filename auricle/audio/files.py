"""Finds the audio files in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = (
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .caf .flac .flv .m4a .m4b .mka .mkv .mov "
    ".mp2 .mp3 .mp4 .mpeg .mpg .oga .ogg .opus .rf64 .sph .w64 .wav .wave .webm .wma .wmv .wv"
)
SUFFIXES = frozenset(_SUFFIXES.split())
_HIDDEN = ("__MACOSX", "Thumbs.db", "desktop.ini", "lost+found")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def visible_files(folder: Path, locked: list[Path] | None = None) -> Iterator[Path]:
    """Every file below the folder, in order, but for what systems hide there. Follows links.

    A folder that may not be read is an error, unless there is `locked` to add it to.
    """

    def walk(parent: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := parent.resolve()) in above:
            return  # a link to a folder above itself
        try:
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except PermissionError:
            if locked is None:
                raise
            locked.append(parent)
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _HIDDEN:
                continue
            if entry.is_dir():
                yield from walk(Path(entry.path), above | {real})
            else:
                yield Path(entry.path)

    return walk(folder, frozenset())

"""Finds the audio files in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = (
    ".3g2 .3ga .3gp .3gpp .aac .ac3 .adts .aif .aifc .aiff .amr .ape .asf .au .avi .awb .bwf .caf "
    ".dv .eac3 .ec3 .f4a .f4v .flac .flv .m2t .m2ts .m4a .m4b .m4r .m4v .mka .mkv .mov .mp2 .mp3 "
    ".mp4 .mpa .mpeg .mpg .mpga .mxf .oga .ogg .ogv .opus .qt .qta .rf64 .snd .sph .spx .tod .vob "
    ".w64 .wav .wave .weba .webm .wma .wmv .wv"
)
SUFFIXES = frozenset(_SUFFIXES.split())
# Camcorders share these with TypeScript and Go, so the bytes decide.
_SHARED_SUFFIXES = (".mod", ".mts", ".ts")
# An MPEG program stream's first bytes, or a transport stream's packets of 188 or 192 bytes.
_MPEG = re.compile(rb"\A\x00\x00\x01\xba|(?:G.{187}){4}|(?:G.{191}){4}", re.DOTALL)
_HIDDEN = ("__MACOSX", "Thumbs.db", "desktop.ini", "lost+found")


def is_audio(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in _SHARED_SUFFIXES:
        return suffix in SUFFIXES
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError:
        return True  # so that whoever reads it reports why it cannot
    return b"\0" in head and bool(_MPEG.search(head))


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

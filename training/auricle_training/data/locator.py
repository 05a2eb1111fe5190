"""Finds the audio file that a line of a table names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from auricle.audio.files import is_audio
from auricle.errors import BadData
from auricle_training.data.messages import count, require_none_missing, some

Tail = tuple[str, ...]  # the last parts of a path, in one case and Unicode form


def _tail(parts: Iterable[str]) -> Tail:
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in parts)


class Locator:
    """Keeps the names that it cannot find, so that one error lists them all."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self._files = files  # may be a lazy walk, which only a failed look-up pays for
        self._missing: dict[tuple[Path, str], str] = {}
        self._searched: dict[str, Path] = {}

    def find(self, name: str, folder: Path, where: str) -> Path | None:
        """The file at `name` from `folder`, or else the one below the root whose path ends so."""
        direct = os.path.normpath(os.path.join(folder, name.replace("\\", "/")))
        if os.path.isfile(direct):
            return Path(direct)
        matches = self.search(name, folder)
        if len(matches) > 1:
            raise BadData(
                f"{where}: {name!r} could be {some(m.relative_to(self.root) for m in matches)}. "
                "Write its folder and extension too."
            )
        if not matches:
            self._missing.setdefault((folder, name), f"{where}: {name!r}")
            return None
        self._searched[name] = matches[0]
        return matches[0]

    def search(self, name: str, folder: Path) -> list[Path]:
        written = PureWindowsPath(name)  # splits at either slash
        tail = _tail(written.parts)
        matches = self._by_tail.get(tail, [])
        # A full path from another machine: only its end means anything here.
        while written.anchor and not matches and (tail := tail[1:]):
            matches = self._by_tail.get(tail, [])
            if len(tail) == 1 and len(matches) == 1 and self._is_elsewhere(written):
                return []
        if len(matches) > 1:
            return [file for file in matches if file.is_relative_to(folder)] or matches
        return matches

    def require_all_found(self) -> None:
        require_none_missing(list(self._missing.values()))

    def notes(self) -> list[str]:
        if not self._searched:
            return []
        name, file = next(iter(self._searched.items()))
        found = count(len(self._searched), "file")
        return [f"Found {found} by name, such as {name!r} at {file.relative_to(self.root)}."]

    def _is_elsewhere(self, written: PureWindowsPath) -> bool:
        """With `cat/` here and no `cat/1.wav`, a lost `C:/cat/1.wav` is not `dog/1.wav`."""
        return _tail([written.parent.name])[0] in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        return {tail[0] for tail in self._by_tail if len(tail) == 2}

    @cached_property
    def _by_tail(self) -> dict[Tail, list[Path]]:
        index = defaultdict(list)
        for file in filter(is_audio, self._files):
            *folders, name, stem = _tail((*file.parts[len(self.root.parts) :], file.stem))
            for start in range(len(folders) + 1):
                index[(*folders[start:], name)].append(file)
                index[(*folders[start:], stem)].append(file)
        return dict(index)

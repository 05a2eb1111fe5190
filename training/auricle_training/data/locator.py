"""Finds the audio file that a line of a table names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from auricle.audio.files import is_audio
from auricle.errors import BadData
from auricle_training.data.messages import count, require_none_missing, some

Tail = tuple[str, ...]  # the last parts of a path, in one case and Unicode form

# Label Studio names a file by its address, and puts eight hex digits before an uploaded one.
ADDRESS = re.compile(r".*/local-files/?\?d=([^&]+)|[a-z]\w+://[^/]*([^?]+)", re.IGNORECASE)
UPLOAD = re.compile(
    r"(?:.*\bupload/(?:\d+/)?|(?=\d{0,7}[a-f])(?=[\da-f]{8}-))(?:[\da-f]{8}-)?([^/]+)"
)


def _tail(parts: Iterable[str]) -> Tail:
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in parts)


def _as_uploaded(name: str) -> str:
    """An upload's name has underscores for spaces, and has lost its other punctuation."""
    return re.sub(r"[^-\w.]", "", _tail([name])[0].replace(" ", "_"))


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
        matches = self._search_address(name, folder)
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

    def require_all_found(self, advice: str = "") -> None:
        require_none_missing(list(self._missing.values()), advice)

    def notes(self) -> list[str]:
        if not self._searched:
            return []
        name, file = next(iter(self._searched.items()))
        found = count(len(self._searched), "file")
        return [f"Found {found} by name, such as {name!r} at {file.relative_to(self.root)}."]

    @cached_property
    def audio(self) -> list[Path]:
        return list(filter(is_audio, self._files))

    def _search_address(self, name: str, folder: Path) -> list[Path]:
        """As `search`, for a name that may be a URL or an upload's."""
        name = name.replace("\\", "/")
        if address := ADDRESS.match(name):
            name = "/" + unquote(address[1] or address[2]).lstrip("/")
        if matches := self.search(name, folder):
            return matches
        if upload := UPLOAD.fullmatch(unquote(name)):
            return self.search(upload[1], folder) or self._by_upload.get(
                _as_uploaded(upload[1]), []
            )
        return []

    def _is_elsewhere(self, written: PureWindowsPath) -> bool:
        """With `cat/` here and no `cat/1.wav`, a lost `C:/cat/1.wav` is not `dog/1.wav`."""
        return _tail([written.parent.name])[0] in self._folders

    @cached_property
    def _folders(self) -> set[str]:
        return {tail[0] for tail in self._by_tail if len(tail) == 2}

    @cached_property
    def _by_upload(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in self.audio:
            index[_as_uploaded(file.name)].append(file)
        return dict(index)

    @cached_property
    def _by_tail(self) -> dict[Tail, list[Path]]:
        index = defaultdict(list)
        for file in self.audio:
            *folders, name, stem = _tail((*file.parts[len(self.root.parts) :], file.stem))
            for start in range(len(folders) + 1):
                index[(*folders[start:], name)].append(file)
                index[(*folders[start:], stem)].append(file)
        return dict(index)

"""The audio that the page may see and hear. It names a file by an ID, and never by a path."""

import filecmp
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from auricle.atomic import sync
from auricle.audio.decode import Recording
from auricle.audio.files import is_audio, visible_files
from auricle.errors import BadAudio, BadRequest, NotFound
from auricle_workbench.review.table.cells import can_be_named

_OUTSIDE = "It is a link that leads out of the recordings. To review it, name it in the command."
_UNNAMEABLE = "A table cannot hold its name. Rename it, with no backslash or control character."


@dataclass
class AudioFile:
    id: str
    path: Path  # with no link in it
    name: str
    duration_s: float | None = None  # known once it has been decoded


class Recordings:
    def __init__(self, given: Sequence[Path], examples: Path) -> None:
        """`examples` is the folder that keeps the clips which are chosen in the page."""
        self._examples = examples.resolve()
        self._files: dict[str, AudioFile] = {}
        self.problems: dict[str, str] = {}  # why a file was left out, or what is amiss in it
        roots = {path.resolve() for path in given}
        self._top = os.path.commonpath([x if x.is_dir() else x.parent for x in roots])
        locked: list[Path] = []
        found = {}
        for file in (file for root in sorted(roots) for file in _audio_in(root, locked)):
            real = file.resolve()
            if roots.isdisjoint([real, *real.parents]):
                self.problems[self.name_of(file)] = _OUTSIDE
            elif not can_be_named(real):
                self.problems[self.name_of(file)] = _UNNAMEABLE
            elif real.parent != self._examples:
                found[real] = self._add(real, self.name_of(real))
        self.problems |= {self.name_of(folder): "It may not be read." for folder in locked}
        self.files = list(found.values())
        if not self.files:
            why = "".join(f"\n{name}: {reason}" for name, reason in list(self.problems.items())[:5])
            raise BadRequest(f"There is no audio to review in {', '.join(map(str, given))}.{why}")
        for file in self._examples.glob("[!.]*"):
            self._add(file, file.name)

    def name_of(self, path: Path) -> str:
        name = os.path.relpath(path, self._top) if path.is_relative_to(self._top) else path.name
        return os.fsencode(name).decode(errors="replace")

    def get(self, id: str) -> AudioFile:
        file = self._files.get(id)
        if file is None:
            raise NotFound("That is not one of the recordings.")
        # A link may have taken its place since.
        if not file.path.is_file() or file.path.resolve() != file.path:
            raise NotFound(f"{file.name} is no longer among the recordings.")
        return file

    def find(self, id: str) -> AudioFile | None:
        return self._files.get(id)

    def at(self, path: Path) -> AudioFile | None:
        return self._files.get(file_id(path))

    def add_example(self, path: Path) -> AudioFile:
        real = path.resolve()
        if not can_be_named(real):
            raise BadRequest(f"{path} cannot be the example. {_UNNAMEABLE}")
        duration_s = _duration_s(real, path.name)
        file = self._add(real, self.name_of(real))
        file.duration_s = duration_s
        return file

    def keep_example(self, upload: Path, name: str) -> AudioFile:
        """Beside the table, whose row will name it. No earlier example is overwritten."""
        _duration_s(upload, name)
        stem, suffix = os.path.splitext(
            re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip("._-") or "clip"
        )
        self._examples.mkdir(exist_ok=True)
        for number in count(1):
            path = self._examples / f"{stem}{f'-{number}' * (number > 1)}{suffix}"
            if not os.path.lexists(path):
                path.write_bytes(upload.read_bytes())
                sync(path, self._examples, self._examples.parent)
            if not path.is_symlink() and filecmp.cmp(path, upload, shallow=False):
                break
        return self.add_example(path)

    def _add(self, path: Path, name: str) -> AudioFile:
        return self._files.setdefault(file_id(path), AudioFile(file_id(path), path, name))


def file_id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _audio_in(root: Path, locked: list[Path]) -> Iterable[Path]:
    return filter(is_audio, visible_files(root, locked)) if root.is_dir() else [root]


def _duration_s(path: Path, name: str) -> float:
    try:
        with path.open("rb") as file, Recording(file) as recording:
            for _ in recording.source():
                pass
            return recording.duration_s
    except BadAudio as error:
        raise BadAudio(f"{name}: {error}") from error

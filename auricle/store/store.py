"""Tasks and their versions. Servers that share a store need no lock between them.

store.json                      the store's format
files/DIGEST.safetensors        task files, named by their SHA-256
logs/TASK/00000001.json         each task's log
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from auricle.errors import BadSetting, BadTaskFile, NotFound, StoreError
from auricle.names import check_task_id, is_task_id
from auricle.store.folder import Folder
from auricle.store.log import ENTRY, Deleted, Entry, History, MadeLive, Published
from auricle.store.manifest import Manifest
from auricle.store.task_file import read_manifest

_MARKER = json.dumps({"format": 1}).encode()


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Store:
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise BadSetting("A store must be a folder. This release opens no URL as a store.")
        self._folder = Folder(Path(location).expanduser())
        self._histories: dict[str, History] = {}

    def initialise(self, seeds: Iterable[tuple[bytes, Manifest]]) -> None:
        """Give a new store its first tasks. An existing one is left as it is."""
        marker = self._folder.read("store.json")
        if marker is None:
            for data, manifest in seeds:
                if not self.history(manifest.task).entries:
                    self.publish(manifest.task, data, manifest)
            self._folder.create("store.json", _MARKER)
        elif marker.strip() != _MARKER:
            raise BadSetting("The store is not in format 1. Upgrade auricle, or choose another.")

    def task_ids(self) -> list[str]:
        """Every task that has a log, deleted ones too, in order."""
        return list(filter(is_task_id, self._folder.names("logs")))

    def history(self, task: str) -> History:
        """Always current: entries never change, so it takes one look for the next one."""
        history = known = self._histories.get(check_task_id(task), History())
        while (data := self._folder.read(key := _entry_key(task, history))) is not None:
            try:
                history = history.after(ENTRY.validate_json(data))
            except (ValidationError, KeyError) as error:
                raise StoreError(
                    f"The store's {key} is damaged, or from a later release. Restore it from a "
                    "backup, or upgrade auricle."
                ) from error
        if history is not known:
            self._histories[task] = history
        return history

    def resolve(self, task: str, version: int | None = None) -> Published:
        """The given version, or else the live one."""
        return find_version(task, self.history(task), version)

    def read(self, digest: str) -> bytes:
        with self._open(digest) as file:
            data = file.read()
        if digest_of(data) != digest:
            raise _damaged(digest)
        return data

    def manifest(self, digest: str) -> Manifest:
        with self._open(digest) as file:
            try:
                return read_manifest(file)
            except BadTaskFile as error:
                raise _damaged(digest) from error

    def publish(self, task: str, data: bytes, manifest: Manifest) -> tuple[Published, bool]:
        """Make these bytes live. Returns their version, and whether it is new."""
        check_task_id(task)
        digest = digest_of(data)
        self._folder.put(_file_key(digest), data)  # before the log names it; also mends damage

        def entry(history: History) -> Entry | None:
            if history.live and history.live.digest == digest:
                return None
            version = history.last_version + 1
            return Published(version=version, digest=digest, graph=manifest.graph.name)

        history, created = self._append(task, entry)
        return find_version(task, history), created

    def make_live(self, task: str, version: int) -> None:
        def entry(history: History) -> Entry | None:
            already = find_version(task, history, version) == history.live
            return None if already else MadeLive(version=version)

        self._append(task, entry)

    def delete(self, task: str) -> None:
        def entry(history: History) -> Entry:
            find_version(task, history)
            return Deleted()

        self._append(task, entry)

    def _append(self, task: str, decide: Callable[[History], Entry | None]) -> tuple[History, bool]:
        """A writer that loses the race for a number reads the winner's entry and decides again."""
        while True:
            history = self.history(task)
            if (entry := decide(history)) is None:
                return history, False
            if self._folder.create(_entry_key(task, history), ENTRY.dump_json(entry)):
                return history.after(entry), True

    def _open(self, digest: str) -> IO[bytes]:
        if (file := self._folder.open(_file_key(digest))) is None:
            raise _damaged(digest)
        return file


def find_version(task: str, history: History, version: int | None = None) -> Published:
    if history.live is None:
        raise NotFound(f"There is no task {task!r}. See `auricle tasks list` or GET /tasks.")
    if version is None:
        return history.live
    if version not in history.versions:
        raise NotFound(
            f"The task {task!r} has no version {version}. "
            f"Its versions run from {min(history.versions)} to {max(history.versions)}."
        )
    return history.versions[version]


def _entry_key(task: str, history: History) -> str:
    return f"logs/{task}/{history.entries + 1:08}.json"


def _file_key(digest: str) -> str:
    return f"files/{digest}.safetensors"


def _damaged(digest: str) -> StoreError:
    return StoreError(
        f"The store's {_file_key(digest)} is missing or damaged. Publish that file again, or roll "
        "back to another version."
    )

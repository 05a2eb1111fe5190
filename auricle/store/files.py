"""The stored task files. Each task has a folder of its own, which no other's pruning touches."""

import hashlib
import re
from typing import IO

from auricle.errors import BadTaskFile, StoreError
from auricle.store.folder import Folder
from auricle.store.history import History, Published
from auricle.store.manifest import Manifest
from auricle.store.task_file import read_manifest

_NAME = re.compile(r"[0-9a-f]{64}\.(\d+)\.safetensors")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Files:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._last_key = ""

    def put(self, task: str, published: Published, data: bytes) -> None:
        """One file that is published to many tasks in a row takes its space once."""
        key, last = _key(task, published), self._last_key
        same = published.digest in last and self._folder.read(last) == data
        if not (same and self._folder.share(last, key)):
            self._folder.put(key, data)
        self._last_key = key

    def read(self, task: str, published: Published) -> bytes:
        with self._open(task, published) as file:
            data = file.read()
        if digest_of(data) != published.digest:
            raise _damaged(task, published)
        return data

    def manifest(self, task: str, published: Published) -> Manifest:
        with self._open(task, published) as file:
            try:
                return read_manifest(file)
            except BadTaskFile as error:
                raise _damaged(task, published) from error

    def sweep(self, history: History) -> None:
        """Remove what no version names, and none can come to name.

        A new version's file is always of the generation that is current at its entry. So a file of
        an earlier one is safe to remove, even while the same bytes are being published again.
        """
        named = {_key(history.task, published) for published in history.versions.values()}
        for name in self._folder.names(f"files/{history.task}"):
            key, ours = f"files/{history.task}/{name}", _NAME.fullmatch(name)
            if ours and int(ours[1]) < history.generation and key not in named:
                self._folder.remove(key)

    def _open(self, task: str, published: Published) -> IO[bytes]:
        if (file := self._folder.open(_key(task, published))) is None:
            raise _damaged(task, published)
        return file


def _key(task: str, published: Published) -> str:
    return f"files/{task}/{published.digest}.{published.generation}.safetensors"


def _damaged(task: str, published: Published) -> StoreError:
    return StoreError(
        f"The store's {_key(task, published)} is missing or damaged. Publish that file again, or "
        "roll back to another version."
    )

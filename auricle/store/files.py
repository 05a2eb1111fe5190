"""The stored task files. Each task has a folder of its own, which no other's pruning touches."""

import hashlib
import io
import re
from contextlib import suppress

from auricle.errors import BadTaskFile, StoreError
from auricle.store.backends.backend import Backend
from auricle.store.history import History, Published
from auricle.task.file import read_manifest
from auricle.task.manifest import Manifest

_NAME = re.compile(r"[0-9a-f]{64}\.(\d+)\.safetensors")
_HEAD_BYTES = 2**16  # holds all but the largest manifests


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Files:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._last_key = ""

    def put(self, task: str, published: Published, data: bytes) -> None:
        """One file that is published to many tasks in a row takes its space once."""
        key, last = _key(task, published), self._last_key
        if not (published.digest in last and self._backend.share(last, key, data)):
            self._backend.put(key, data)
        self._last_key = key

    def read(self, task: str, published: Published) -> bytes:
        data = self._backend.read(_key(task, published))
        if data is None or digest_of(data) != published.digest:
            raise _damaged(task, published)
        return data

    def manifest(self, task: str, published: Published) -> Manifest:
        for most in (_HEAD_BYTES, None):
            data = self._backend.read(_key(task, published), most)
            with suppress(BadTaskFile):
                return read_manifest(io.BytesIO(data or b""))
        raise _damaged(task, published)

    def sweep(self, history: History) -> None:
        """Remove what no version names, and none can come to name.

        A new version's file is always of the generation that is current at its entry. So a file of
        an earlier one is safe to remove, even while the same bytes are being published again.
        """
        named = {_key(history.task, published) for published in history.versions.values()}
        for name in self._backend.names(f"files/{history.task}"):
            key, ours = f"files/{history.task}/{name}", _NAME.fullmatch(name)
            if ours and int(ours[1]) < history.generation and key not in named:
                self._backend.remove(key)


def _key(task: str, published: Published) -> str:
    return f"files/{task}/{published.digest}.{published.generation}.safetensors"


def _damaged(task: str, published: Published) -> StoreError:
    return StoreError(
        f"The store's {_key(task, published)} is missing or damaged. Publish that file again, or "
        "roll back to another version."
    )

"""Stored versions -> tasks that are checked and ready to answer, within a budget of memory."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from auricle.engine.cache import Cache
from auricle.engine.engine import Engine, LoadedTask
from auricle.errors import AuricleError
from auricle.store.files import Files
from auricle.store.history import History, Published
from auricle.task.file import TaskFile
from auricle.task.manifest import Manifest

_REMEMBERED = 100_000  # files that passed the self-check, which a reload need not repeat


class Loader:
    def __init__(self, engine: Engine, files: Files, capacity_bytes: int) -> None:
        self._engine, self._files = engine, files
        self.cache: Cache[LoadedTask] = Cache(capacity_bytes, lambda task: task.nbytes)
        self._passed: Cache[bool] = Cache(_REMEMBERED)  # whether it passed in int8
        self._seen: dict[str, History] = {}
        self._users: Counter[str] = Counter()  # of each file, in those histories
        self._following = threading.Lock()

    def stored(self, task: str, version: Published) -> LoadedTask:
        return self._load(version.digest, lambda: self._files.read(task, version), new=False)

    def offered(self, digest: str, read: Callable[[], bytes]) -> LoadedTask:
        return self._load(digest, read, new=True)

    def manifest(self, task: str, version: Published) -> Manifest:
        if version.digest in self.cache:
            return self.stored(task, version).manifest
        return self._files.manifest(task, version)

    def prepare(self, old: History, new: History) -> None:
        """Keep a loaded task loaded through another server's swap, whatever the store does next."""
        if any(version.digest in self.cache for version in old.in_use):
            self.follow(old)
            for version in new.in_use:
                with suppress(AuricleError):  # its requests will say so
                    self.stored(new.task, version)

    def follow(self, *histories: History) -> None:
        """Free the files that no task uses any more, so that swaps do not fill memory.

        A history may be older than the last one seen: a request can load a version just replaced.
        """
        for history in histories:
            if self._seen.get(history.task) is not history:
                with self._following:
                    self._follow(history)

    def _follow(self, history: History) -> None:
        self._users.update(version.digest for version in history.in_use)
        if (seen := self._seen.get(history.task)) is None:
            self._seen[history.task] = history
            return
        old, self._seen[history.task] = sorted((seen, history), key=lambda each: each.revision)
        for version in old.in_use:
            self._users[version.digest] -= 1
            if not self._users[version.digest]:
                del self._users[version.digest]
                self.cache.drop(version.digest)

    def _load(self, digest: str, read: Callable[[], bytes], new: bool) -> LoadedTask:
        def load() -> LoadedTask:
            file = TaskFile.from_bytes(read())
            if (int8 := self._passed.find(digest)) is not None:
                return self._engine.load(file, floats=not int8)
            task = self._engine.load(file)
            # A stored file may have been checked only by a server with another device or release.
            if new or task.manifest.evidence.self_check:
                task = self._engine.verified(task)
                self._passed.get(digest, lambda: task.int8)
            return task

        return self.cache.get(digest, load)

"""Stored versions -> tasks that are checked and ready to answer, within a budget of memory."""

from collections.abc import Callable

import numpy as np

from auricle import self_check
from auricle.audio.windows import Window
from auricle.engine.cache import Cache
from auricle.engine.engine import Engine, LoadedTask
from auricle.store.files import Files, digest_of
from auricle.store.history import History, Published
from auricle.store.log import Change
from auricle.store.task_file import TaskFile

_REMEMBERED = 100_000  # files that passed the self-check, which a reload need not repeat


class Loader:
    def __init__(self, engine: Engine, files: Files, capacity_bytes: int) -> None:
        self._engine, self._files = engine, files
        self.cache: Cache[LoadedTask] = Cache(capacity_bytes, lambda task: task.nbytes)
        self._passed: Cache[None] = Cache(_REMEMBERED)

    def stored(self, task: str, version: Published) -> LoadedTask:
        return self._load(version.digest, lambda: self._files.read(task, version), new=False)

    def offered(self, data: bytes) -> LoadedTask:
        return self._load(digest_of(data), lambda: data, new=True)

    def retire(self, change: Change[History]) -> None:
        """Free the version that a write took out of service, so that swaps do not fill memory."""
        old, new = change.before.live, change.after.live
        if old and not (new and new.digest == old.digest):
            self.cache.drop(old.digest)

    def _load(self, digest: str, read: Callable[[], bytes], new: bool) -> LoadedTask:
        def load() -> LoadedTask:
            task = self._engine.load(TaskFile.from_bytes(read()))
            # A stored file may have been checked only by a server with another device or release.
            if new or task.manifest.evidence.self_check:
                self._passed.get(digest, lambda: self._try_out(task))
            return task

        return self.cache.get(digest, load)

    def _try_out(self, task: LoadedTask) -> None:
        window = Window.of(self_check.signal(task.manifest.front_end))
        with np.errstate(all="ignore"):
            ((_, scored),) = self._engine.score(task, iter([window]))
            assert scored is not None  # the signal is not silent
            self_check.verify(task.manifest, task.head, scored, self._engine.runner.precision)

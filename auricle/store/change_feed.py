"""A numbered list of the tasks that were written to, so that one read tells of a change to any."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress

from auricle.api.names import is_task_id
from auricle.errors import AuricleError
from auricle.store.backends.backend import Backend
from auricle.store.poll import Poll


class ChangeFeed:
    """A notice is only a hint to read a task's log, which stays the truth."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._posted = 0  # at least this many exist
        self._turn = threading.Lock()

    def post(self, task: str, revision: int) -> None:
        with self._turn:
            # With the revision, an equal notice from another writer does as well as ours.
            while not self._backend.create(_key(self._posted + 1), f"{task} {revision}".encode()):
                self._posted = self.last(self._posted + 1)
            self._posted += 1

    def last(self, known: int = 0) -> int:
        """The newest notice's number. They have no gaps, so it takes about 2 log n reads."""
        step = 1
        while self._exists(known + step):
            known, step = known + step, 2 * step
        unsure = range(known + 1, known + step)
        return known + bisect_left(unsure, True, key=lambda number: not self._exists(number))

    def after(self, number: int) -> Iterator[tuple[int, str | None]]:
        """Each later notice's number and task. A damaged one has no task."""
        while (data := self._backend.read(_key(number := number + 1))) is not None:
            task = data.decode(errors="replace").partition(" ")[0]
            yield number, task if is_task_id(task) else None

    def _exists(self, number: int) -> bool:
        return self._backend.read(_key(number)) is not None


class Backlog:
    """The tasks whose notices failed. A thread calls `announce` for each until that works."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._tasks: set[str] = set()
        self._poll: Poll | None = None
        self._lock = threading.Lock()

    def add(self, task: str) -> None:
        with self._lock:
            self._tasks.add(task)
            self._poll = self._poll or Poll("logs that await a notice", self._retry)

    def stop(self) -> None:
        if self._poll:
            self._poll.stop()
            self._poll = None
            self._retry()

    def _retry(self) -> None:
        with self._lock:
            tasks, self._tasks = self._tasks, set()
        for task in list(tasks):
            with suppress(AuricleError):
                self._announce(task)
                tasks.remove(task)
        with self._lock:
            self._tasks |= tasks


def _key(number: int) -> str:
    return f"notices/{number:012}"

"""Turns away what would not fit in the queue, and keeps room in it for the quieter tasks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from auricle.errors import Busy

# A task may hold this many times the places that are still free: alone, three quarters of them all.
_SHARE = 3


class Admission:
    """Only the event loop uses this, so the counts need no lock."""

    def __init__(self, places: int) -> None:
        self.taken = 0
        self._places = places
        self._held: Counter[str] = Counter()

    def check(self, task: str) -> None:
        if self._held[task] >= _SHARE * (self._places - self.taken):
            whose = "The" if self.taken == self._places else "This task's share of the"
            raise Busy(f"{whose} queue of {self._places} requests is full. Try again shortly.")

    @contextmanager
    def place(self, task: str) -> Iterator[None]:
        self.check(task)
        self.taken += 1
        self._held[task] += 1
        try:
            yield
        finally:
            self.taken -= 1
            self._held[task] -= 1
            if not self._held[task]:
                del self._held[task]

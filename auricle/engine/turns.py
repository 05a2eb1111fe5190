"""Long work takes turns, and gives way to short requests and live streams."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from auricle.engine.ticket import Ticket

LONG_SHARE = 0.2  # of the time, which long work gets however much else there is
_GRACE_S = 0.003  # covers a request's steps between its passes, and its reply
_MEMORY_S = 1
_LAPSE_S = 0.25  # a turn that is stuck, or waits for its caller, then holds up no other


class ShortWork:
    """Counts the short requests and live streams that are being served."""

    def __init__(self) -> None:
        self._ends: dict[Ticket, float] = {}  # of each one's last step
        self._lock = threading.Lock()

    def count(self, within_s: float = _GRACE_S) -> int:
        # No lock: `Turns` calls this under its own, which the garbage collector may want under
        # this one, to end a failed request's turn.
        since, ends = time.monotonic() - within_s, self._ends.copy()
        return sum(end > since and not ticket.long for ticket, end in ends.items())

    def expected(self) -> bool:
        """Whether there has been any of late, so that more is likely."""
        return self.count(_MEMORY_S) > 0

    @contextmanager
    def step(self, ticket: Ticket) -> Iterator[None]:
        with self._lock:
            if ticket not in self._ends:
                since = time.monotonic() - _MEMORY_S
                self._ends = {other: end for other, end in self._ends.items() if end > since}
            self._ends[ticket] = math.inf
        try:
            yield
        finally:
            with self._lock:
                self._ends[ticket] = time.monotonic()


class Turns:
    """So many threads at a time, and one fewer for each piece of short work in progress."""

    def __init__(self, places: int, short: ShortWork) -> None:
        self._places, self._short = places, short
        self._starts: dict[int, float] = {}  # of the turns in progress, by thread
        self._due = 0.0  # when a turn may start in spite of the short work
        self._first = threading.Lock()  # held by the first in line, who alone watches for room
        self._ended = threading.Condition()

    def held_s(self) -> float | None:
        """How long this thread has had its turn, if it has one."""
        start = self._starts.get(threading.get_ident())
        return None if start is None else time.monotonic() - start

    def take(self) -> None:
        with self._first, self._ended:
            while not self._has_room(now := time.monotonic()):
                self._ended.wait(_GRACE_S / 2)
            self._starts[threading.get_ident()] = now

    def end(self) -> None:
        """End this thread's turn, if it has one."""
        with self._ended:
            if (start := self._starts.pop(threading.get_ident(), None)) is not None:
                self._due = start + min(time.monotonic() - start, _LAPSE_S) / LONG_SHARE
                self._ended.notify()

    def _has_room(self, now: float) -> bool:
        taken = sum(now - start < _LAPSE_S for start in self._starts.values())
        return taken + self._short.count() < self._places or (not taken and now >= self._due)

"""Shares a device's passes between requests, with tasks taking turns. It touches no tensor."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from auricle.engine.ticket import Ticket
from auricle.errors import Busy

K = TypeVar("K", bound=Hashable)
In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(eq=False)
class _Job(Generic[K, In, Out]):
    key: K
    rows: Sequence[In]
    ticket: Ticket
    since: float = field(default_factory=time.perf_counter)
    woken: threading.Event = field(default_factory=threading.Event)
    result: Future[Sequence[Out]] = field(default_factory=Future)


class Scheduler(Generic[K, In, Out]):
    """There is no timer and no thread of its own.

    A caller that finds a lane free runs its pass at once, on its own thread. Others wait. When a
    pass ends, its lane goes to the first waiter, who takes along the waiting jobs with its key.
    The rest of that task's jobs go to the back, so a busy task cannot keep another waiting.
    """

    def __init__(
        self, run: Callable[[K, Sequence[In]], Sequence[Out]], lanes: int, max_batch: int
    ) -> None:
        self._run, self._free_lanes, self._max_batch = run, lanes, max_batch
        self._lanes, self._last_work = lanes, time.monotonic()
        self._waiting: list[_Job[K, In, Out]] = []
        self.passes: dict[int, int] = {}  # how many there have been, by their number of rows
        self._lock = threading.Lock()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def idle_s(self) -> float:
        """How long it has been since a pass that was not spare."""
        return time.monotonic() - self._last_work if self._free_lanes == self._lanes else 0

    def submit(self, key: K, rows: Sequence[In], ticket: Ticket | None = None) -> Sequence[Out]:
        """Run up to `max_batch` rows, and return when they are done."""
        job: _Job[K, In, Out] = _Job(key, rows, ticket or Ticket())
        with self._lock:
            if job.ticket.spare and self._free_lanes < self._lanes:
                raise Busy("Spare work gives way to requests.")
            if self._free_lanes:
                self._free_lanes -= 1
                job.woken.set()
            else:
                self._waiting.append(job)
        try:
            job.woken.wait()
        except KeyboardInterrupt:  # a lane handed to a caller that has left would be lost
            with self._lock:
                self._waiting = [other for other in self._waiting if other is not job]
            raise
        if not job.result.done():
            self._lead(job)
        return job.result.result()

    def _lead(self, leader: _Job[K, In, Out]) -> None:
        jobs, rows = [leader], list(leader.rows)
        with self._lock:
            for job in [] if leader.ticket.abandoned else list(self._waiting):
                if job.key == leader.key and len(rows) + len(job.rows) <= self._max_batch:
                    self._waiting.remove(job)
                    jobs.append(job)
                    rows += job.rows
        start = time.perf_counter()
        try:
            if len(jobs) == 1:
                leader.ticket.check()
            results = self._run(leader.key, rows)
        except BaseException as error:
            for job in jobs:
                job.result.set_exception(error)
        else:
            took = time.perf_counter() - start
            with self._lock:
                self.passes[len(rows)] = self.passes.get(len(rows), 0) + 1
            for job in jobs:
                job.ticket.seconds["queue"] += start - job.since
                job.ticket.seconds["model"] += took
                job.result.set_result(results[: len(job.rows)])
                results = results[len(job.rows) :]
        with self._lock:
            if not leader.ticket.spare:
                self._last_work = time.monotonic()
            if self._waiting:
                self._waiting.sort(key=lambda job: job.ticket.task == leader.ticket.task)
                jobs.append(self._waiting.pop(0))
            else:
                self._free_lanes += 1
        for job in jobs:
            job.woken.set()

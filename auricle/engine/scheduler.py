"""Shares passes and decoding between requests, with tasks taking turns. It touches no tensor."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from auricle.engine.ticket import Ticket
from auricle.engine.turns import ShortWork, Turns
from auricle.errors import Busy

_DECODING_TURN_S = 0.002
_TIMES_KEPT, _TIMES_LAST_S = 200, 60


@dataclass(eq=False)
class _Job[K: Hashable, In, Out]:
    key: K
    rows: Sequence[In]
    ticket: Ticket
    since: float = field(default_factory=time.perf_counter)
    woken: threading.Event = field(default_factory=threading.Event)
    result: Future[Sequence[Out]] = field(default_factory=Future)


@dataclass(eq=False)
class _Queue[K: Hashable, In, Out]:
    free_lanes: int
    waiting: list[_Job[K, In, Out]] = field(default_factory=list)
    due: dict[str, float] = field(default_factory=dict)  # by task: its jobs are no older than this

    def next_after(self, task: str, start: float) -> _Job[K, In, Out]:
        """The task has had a lane since `start`, and each other one that waits may have as long."""
        now, others = time.perf_counter(), {x.ticket.task for x in self.waiting} - {task}
        self.due[task] = now + (now - start) * len(others)
        job = min(self.waiting, key=lambda x: max(x.since, self.due.get(x.ticket.task, 0)))
        self.waiting.remove(job)
        return job


class Scheduler[K: Hashable, In, Out]:
    """It has no thread of its own, and no batch waits to fill.

    A caller that finds a lane free runs its pass at once, on its own thread. Others wait. When a
    pass ends, its lane goes to the first waiter, who takes along the waiting jobs with its key.
    Tasks share the time evenly, so neither many jobs nor slow ones keep another task waiting.

    A CPU gives `run_aside`, a pass on half of a lane's threads. Long work then has a queue of its
    own, and leaves those threads free while short work is about. A short request starts at once,
    beside a long one's pass, and the next of those waits for it.
    """

    def __init__(
        self,
        run: Callable[[K, Sequence[In]], Sequence[Out]],
        lanes: int,
        max_batch: int,
        *,
        decoders: int = 1,
        run_aside: Callable[[K, Sequence[In]], Sequence[Out]] | None = None,
    ) -> None:
        self._run, self._lanes, self._max_batch = run, lanes, max_batch
        self._run_aside = run_aside
        self._queue: _Queue[K, In, Out] = _Queue(lanes)
        self._long_queue: _Queue[K, In, Out] = _Queue(lanes) if run_aside else self._queue
        self._short = ShortWork()
        self._decoding, self._long_passes = Turns(decoders, self._short), Turns(lanes, self._short)
        self._last_work = time.monotonic()
        # When each of a key's last full passes ended, and how long it took.
        self._times: dict[K, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_TIMES_KEPT)
        )
        self.passes: dict[int, int] = {}  # how many there have been, by their number of rows
        self._lock = threading.Lock()

    @property
    def waiting(self) -> int:
        return sum(len(queue.waiting) for queue in {self._queue, self._long_queue})

    @property
    def idle_s(self) -> float:
        """How long it has been since a pass that was not spare."""
        return time.monotonic() - self._last_work if self._idle else 0

    @property
    def _idle(self) -> bool:
        return self._queue.free_lanes == self._long_queue.free_lanes == self._lanes

    def row_times(self, key: K) -> list[float]:
        """The whole device's seconds for one row, in each recent pass that had a full batch."""
        since, rows = time.perf_counter() - _TIMES_LAST_S, self._max_batch * self._lanes
        with self._lock:
            return [took / rows for end, took in self._times[key] if end > since]

    def decoding[T](
        self, windows: Iterator[T], ticket: Ticket, *, blocks: bool = False
    ) -> Generator[T, None, None]:
        """Audio is decoded on demand. A long request's turn also covers its work on each window.

        `blocks` are still to be cut, so they do not count as windows.
        """
        try:
            while True:
                self._await_decoding(ticket)
                start = time.perf_counter()
                with self._step(ticket):
                    window = next(windows, None)
                ticket.seconds["decode"] += time.perf_counter() - start
                if window is None:
                    return
                ticket.windows += not blocks
                yield window
        finally:
            self._decoding.end()

    def submit(self, key: K, rows: Sequence[In], ticket: Ticket | None = None) -> Sequence[Out]:
        """Run up to `max_batch` rows, and return when they are done."""
        job: _Job[K, In, Out] = _Job(key, rows, ticket or Ticket())
        queue = self._long_queue if job.ticket.long else self._queue
        self._decoding.end()
        with self._step(job.ticket):
            self._await_lane(queue, job)
            if not job.result.done():
                self._lead(queue, job)
        return job.result.result()

    def _step(self, ticket: Ticket) -> AbstractContextManager[None]:
        return nullcontext() if ticket.long else self._short.step(ticket)

    def _await_decoding(self, ticket: Ticket) -> None:
        held_s = self._decoding.held_s()
        if ticket.long and (held_s is None or held_s > _DECODING_TURN_S):
            start = time.perf_counter()
            self._decoding.end()
            self._decoding.take()
            ticket.seconds["queue"] += time.perf_counter() - start

    def _await_lane(self, queue: _Queue[K, In, Out], job: _Job[K, In, Out]) -> None:
        with self._lock:
            if job.ticket.spare and not self._idle:
                raise Busy("Spare work gives way to requests.")
            if queue.free_lanes:
                queue.free_lanes -= 1
                return
            queue.waiting.append(job)
        try:
            job.woken.wait()
        except KeyboardInterrupt:  # a lane handed to a caller that has left would be lost
            with self._lock:
                queue.waiting = [other for other in queue.waiting if other is not job]
            raise

    def _lead(self, queue: _Queue[K, In, Out], leader: _Job[K, In, Out]) -> None:
        jobs, start = [leader], time.perf_counter()
        try:
            if queue is not self._queue:
                self._long_passes.take()
                start = time.perf_counter()
            leader.ticket.check()
            jobs = self._batch(queue, leader)
            last_lane = queue is not self._queue and not queue.free_lanes
            self._pass(jobs, self._run_aside if last_lane and self._short.expected() else None)
        except BaseException as error:
            for job in jobs:
                job.result.set_exception(error)
        self._long_passes.end()
        with self._lock:
            if not leader.ticket.spare:
                self._last_work = time.monotonic()
            if queue.waiting:
                # Woken first, as the lane stands idle.
                jobs.insert(0, queue.next_after(leader.ticket.task, start))
            else:
                queue.due.clear()
                queue.free_lanes += 1
        for job in jobs:
            job.woken.set()

    def _batch(self, queue: _Queue[K, In, Out], leader: _Job[K, In, Out]) -> list[_Job[K, In, Out]]:
        jobs, room = [leader], self._max_batch - len(leader.rows)
        with self._lock:
            for job in list(queue.waiting):
                if len(job.rows) <= room and job.key == leader.key:
                    queue.waiting.remove(job)
                    jobs.append(job)
                    room -= len(job.rows)
        return jobs

    def _pass(
        self,
        jobs: Sequence[_Job[K, In, Out]],
        run_aside: Callable[[K, Sequence[In]], Sequence[Out]] | None,
    ) -> None:
        key, rows = jobs[0].key, [row for job in jobs for row in job.rows]
        start = time.perf_counter()
        results = (run_aside or self._run)(key, rows)
        end = time.perf_counter()
        with self._lock:
            self.passes[len(rows)] = self.passes.get(len(rows), 0) + 1
            if len(rows) == self._max_batch and not run_aside:
                self._times[key].append((end, end - start))
        for job in jobs:
            job.ticket.seconds["queue"] += start - job.since
            job.ticket.seconds["model"] += end - start
            job.result.set_result(results[: len(job.rows)])
            results = results[len(job.rows) :]

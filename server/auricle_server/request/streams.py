"""Admits streams by the work that they bring, and tells those that fall behind."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from auricle.api.replies import WarningCode, WarningMessage, WindowMessage
from auricle.engine.ticket import Ticket
from auricle.engine.turns import LONG_SHARE
from auricle.errors import Busy
from auricle_server.request.pace import Pace

MAX_STREAMS = 1024  # open at once. Each has a thread
CAPACITY = 1 - LONG_SHARE / 2  # of the device. Beside streams, long work runs on half of a lane
LATE_S = 0.75
_CAUGHT_UP_S = 0.25
_AHEAD_S = 1  # a stream that is this far ahead of the clock is a recording, and can wait
_RETELL_S = 5
_TICK_S = 0.1
_MEMORY_S = 5  # over which a stream's work is averaged
_LEAST_COST = 0.005  # for reading and cutting the audio, which takes Python's one thread


@dataclass(eq=False)
class OpenStream:
    tasks: tuple[str, ...]
    ticket: Ticket
    pace: Pace
    tell: Callable[[WarningMessage], bool]  # false if the client has no room for it
    cost: float = 0  # its share of the device while each window needs the model
    modelled: dict[str, bool] = field(default_factory=dict)  # whether each task's last one did
    load: float = 0  # the share that it has taken recently
    started: bool = False
    fits: bool = True  # in the capacity that older streams leave
    told_at: float | None = None  # that it is late

    def heard(self, window: WindowMessage) -> None:
        self.modelled[window.task] = bool(window.predictions)

    def work(self) -> float:
        if not (self.started and self.pace.flowing):
            return 0
        modelled = any(self.modelled.get(task, True) for task in self.tasks)
        return max(self.cost * modelled, _LEAST_COST)


class Streams:
    """A stream takes no capacity until its audio starts, and gives back what it does not use.

    If the streams' work grows past the capacity, the newest ones give way to the others.
    """

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(MAX_STREAMS, "auricle-stream")
        self._open: list[OpenStream] = []  # the oldest first
        self._lock = threading.Lock()
        self._watcher: asyncio.Task[None] | None = None

    def __iter__(self) -> Iterator[OpenStream]:
        return iter(self._open.copy())

    @contextmanager
    def admit(self, stream: OpenStream) -> Iterator[None]:
        """Before the handshake. Its cost is known only if a stream of the same tasks is open."""
        if len(self._open) >= MAX_STREAMS:
            raise Busy(f"The server has {MAX_STREAMS} streams open, which is its limit.")
        self._check_room(min((x.cost for x in self if x.tasks == stream.tasks), default=0))
        self._open.append(stream)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            self._open.remove(stream)

    def start(self, stream: OpenStream) -> None:
        """At its first audio. It counts at its full cost until it has shown that it needs less."""
        with self._lock:
            self._check_room(stream.cost)
            stream.started, stream.load = True, max(stream.cost, _LEAST_COST)
            stream.ticket.live = True

    def _check_room(self, cost: float) -> None:
        working = [x for x in self if x.load >= _LEAST_COST / 2]
        live = [x for x in working if x.fits]
        load = sum(x.load for x in live)
        if working and load + max(cost, _LEAST_COST) > CAPACITY:
            raise Busy(
                f"The server has no room for this stream: it needs {cost:.0%} of the device, "
                f"others take {load:.0%}, and streams may take {CAPACITY:.0%}. Try again later, "
                "or add a server."
            )
        if sum(x.pace.lag_s >= LATE_S for x in live) > max(1, len(live) // 2):
            raise Busy(
                "The server is behind with the streams that it has. Try again later, or add a "
                "server."
            )

    async def _watch(self) -> None:
        last = time.monotonic()
        while self._open:
            await asyncio.sleep(_TICK_S)
            now, load = time.monotonic(), 0.0
            weight, last = 1 - math.exp((last - now) / _MEMORY_S), now
            for stream in self:
                with self._lock:
                    stream.load += weight * (stream.work() - stream.load)
                stream.fits = load + stream.load <= CAPACITY
                load += stream.load * stream.fits
                stream.ticket.live = stream.fits and stream.pace.behind_s > -_AHEAD_S
                _tell(stream, now)


def _tell(stream: OpenStream, now: float) -> None:
    lag_s = round(stream.pace.lag_s, 2)
    if lag_s >= LATE_S and (stream.told_at is None or now - stream.told_at >= _RETELL_S):
        message = f"The server is {lag_s:.1f} s behind this stream. No audio is dropped."
        if stream.tell(_warning(stream, "late", message, lag_s)):
            stream.told_at = now
    elif lag_s <= _CAUGHT_UP_S and stream.told_at is not None:
        message = "The server has caught up with this stream."
        if stream.tell(_warning(stream, "caught_up", message, lag_s)):
            stream.told_at = None


def _warning(stream: OpenStream, code: WarningCode, message: str, lag_s: float) -> WarningMessage:
    task = stream.tasks[0]
    version = stream.ticket.versions.get(task, 0)
    return WarningMessage(task=task, version=version, code=code, message=message, lag_s=lag_s)

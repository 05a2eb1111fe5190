"""How often a roll-out's candidate agrees with the live version, measured in idle moments."""

import io
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

from auricle.analysis.classify import classify
from auricle.analysis.limits import Allowance
from auricle.api.replies import Agreement, Classification
from auricle.audio.decode import Recording
from auricle.engine.engine import Engine
from auricle.engine.ticket import Ticket
from auricle.errors import Busy
from auricle.serving.loader import Loader
from auricle.store.history import History, Published

MAX_WAITING = 8
MAX_AUDIO_BYTES = 4 * 2**20
_QUIET_S = 0.02  # a client that sends one request after another leaves shorter gaps than this
_PATIENCE_S = 2

_log = logging.getLogger("auricle")


class _Tally(NamedTuple):
    pair: tuple[int, int]  # the live version and the candidate
    since: int  # a revision
    counts: Agreement


class Shadow:
    """Runs a request again on the version that did not answer it. Counts are this process's."""

    def __init__(self, engine: Engine, loader: Loader) -> None:
        self._engine, self._loader = engine, loader
        self._counts: dict[str, _Tally] = {}
        self._lock = threading.Lock()
        self._places = threading.Semaphore(MAX_WAITING)
        self._thread = ThreadPoolExecutor(1, "auricle-shadow")

    def agreement(self, history: History) -> Agreement:
        """Starts again when either version changes, and not when the mode or the share does."""
        assert history.live and history.rollout
        pair = history.live.version, history.rollout.version
        with self._lock:
            known = self._counts.get(history.task)
            if known is None or known.pair != pair:
                if known and known.since > history.revision:  # a request from before the change
                    return Agreement()
                known = self._counts[history.task] = _Tally(pair, history.revision, Agreement())
            return known.counts

    def offer(
        self,
        history: History,
        other: Published,
        audio: IO[bytes],
        channel: int | None,
        reply: Classification,
    ) -> None:
        """Returns at once."""
        counts, label = self.agreement(history), reply.label
        if label is None:  # silence reaches neither version
            return
        if audio.seek(0, io.SEEK_END) > MAX_AUDIO_BYTES or not self._places.acquire(blocking=False):
            self._count(counts, None)
            return
        audio.seek(0)
        copy, deadline = io.BytesIO(audio.read()), time.monotonic() + _PATIENCE_S

        def compare() -> None:
            agreed = None
            try:
                self._await_quiet(deadline)
                task, ticket = self._loader.stored(history.task, other), Ticket(spare=True)
                with Recording(copy, channel, Allowance([task], 1).next_file_s()) as recording:
                    (second,) = classify(self._engine, [task], recording, 1, ticket)
                agreed = second.label == label
            except Busy:
                pass
            except Exception as error:  # nobody waits for this thread, so nobody else would see it
                _log.error("Version %d of %s failed. %s", other.version, history.task, error)
            self._count(counts, agreed)
            self._places.release()

        self._thread.submit(compare)

    def _await_quiet(self, deadline: float) -> None:
        while self._engine.scheduler.idle_s < _QUIET_S:
            if time.monotonic() > deadline:
                raise Busy("There was no idle moment.")
            time.sleep(_QUIET_S / 2)

    def _count(self, counts: Agreement, agreed: bool | None) -> None:
        with self._lock:
            counts.dropped += agreed is None
            counts.compared += agreed is not None
            counts.agreed += bool(agreed)

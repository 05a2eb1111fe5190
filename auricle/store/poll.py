"""A thread that reads a remote store again and again, through any outage."""

import atexit
import logging
import threading
import time
from collections.abc import Callable

from auricle.errors import AuricleError

INTERVAL_S = 0.5

_log = logging.getLogger("auricle")


class Poll:
    def __init__(self, what: str, read: Callable[[], None], interval_s: float = INTERVAL_S) -> None:
        self._what, self._read, self._interval_s = what, read, interval_s
        self._read_at = time.monotonic()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="auricle-poll", daemon=True)
        self._thread.start()
        atexit.register(self.stop)  # a thread that returns from Rust to a dead interpreter aborts

    @property
    def age_s(self) -> float:
        """Since the last read that worked."""
        return time.monotonic() - self._read_at

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        failing = False
        while not self._stopped.wait(self._interval_s):
            try:
                self._read()
            except Exception as error:  # if this thread ended, nothing would be heard of again
                if not failing:
                    trace = not isinstance(error, AuricleError)
                    _log.error("The %s cannot be read. %s", self._what, error, exc_info=trace)
                failing = True
            else:
                if failing:
                    _log.info("The %s can be read again.", self._what)
                failing, self._read_at = False, time.monotonic()

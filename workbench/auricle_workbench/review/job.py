"""Long work in the background, whose progress and failure the page shows."""

import logging
import time
from collections.abc import Callable, Iterable
from threading import Lock, Thread

from auricle.api.escaping import plain
from auricle.errors import AuricleError
from auricle_training.progress import Progress

_SETTLING_S = 10  # before which the pace says little
_log = logging.getLogger("auricle")


def reason(error: Exception) -> str:
    if isinstance(error, AuricleError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    _log.error("The review failed.", exc_info=error)
    return f"Something failed ({type(error).__name__}). The terminal has the cause."


class Job(Progress):
    def __init__(self, title: str, work: Callable[[Progress], None]) -> None:
        self.title, self._work = title, work
        self.share: float | None = None  # that is done, where it is known
        self.left_s: float | None = None
        self.error: str | None = None
        self._running = Lock()

    @property
    def busy(self) -> bool:
        return self._running.locked() or self.share is not None

    def start(self) -> None:
        if self._running.acquire(blocking=False):
            self.error = None
            Thread(target=self._run, daemon=True).start()

    def say(self, message: str) -> None:
        _log.info("%s", "\n".join(map(plain, message.split("\n"))))

    def track[T](self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        self.share, start = 0, time.monotonic()
        try:
            for done, item in enumerate(items, start=1):
                yield item
                self.share = done / total
                if (spent_s := time.monotonic() - start) > _SETTLING_S:
                    self.left_s = spent_s / done * (total - done)
        finally:
            self.share = self.left_s = None

    def _run(self) -> None:
        try:
            self._work(self)
        except Exception as error:
            self.error = reason(error)
            self.say(f"Error: {self.error}")
        finally:
            self.share = None
            self._running.release()

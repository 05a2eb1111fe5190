"""How far the server is behind a stream."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_JITTER_S = 0.2


class Pace:
    """Live audio comes at the clock's pace, so lag is the time since the server last had to wait
    for it, less the audio that it has answered since. That counts what is still in TCP's buffers.

    The stream's thread writes this, and the event loop reads it.
    """

    def __init__(self) -> None:
        self._origin: float | None = None  # when the audio's start was due. None while waiting
        self._done_s = self._taken_s = 0.0  # of the audio
        self._paused_at: float | None = None
        self._next_due = 0.0  # when a live client would send again

    @property
    def behind_s(self) -> float:
        """Negative for audio that is sent, and answered, faster than it plays."""
        if (origin := self._origin) is None:
            return 0
        return (self._paused_at or time.monotonic()) - origin - self._done_s

    @property
    def lag_s(self) -> float:
        return max(self.behind_s, 0)

    @property
    def flowing(self) -> bool:
        return self._origin is not None or time.monotonic() < self._next_due + _JITTER_S

    def caught_up(self) -> None:
        self._origin = None

    def take(self, audio_s: float, arrived: float) -> None:
        """The next message. All before it has been answered."""
        self._done_s = self._taken_s
        self._taken_s += audio_s
        self._next_due = arrived + audio_s
        if self._origin is None:
            self._origin = arrived - self._done_s

    def answered(self, end_s: float) -> None:
        self._done_s = max(self._done_s, end_s)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While the client does not read, which is no lag of the server's."""
        self._paused_at = start = time.monotonic()
        try:
            yield
        finally:
            if self._origin is not None:
                self._origin += time.monotonic() - start
            self._paused_at = None

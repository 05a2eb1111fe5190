"""Whom a piece of work is for, and what it used, for the server's metrics and log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Literal, NamedTuple, get_args

from auricle.api.replies import Classification, Status
from auricle.errors import Abandoned

if TYPE_CHECKING:
    from auricle.audio.decode import Recording

SHORT_WINDOWS = 8  # a request with more is long work

Stage = Literal["decode", "spectrogram", "queue", "model"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class ClipSummary(NamedTuple):
    status: Status
    score: float | None
    level_dbfs: float | None  # of the loudest window


@dataclass(eq=False)
class Ticket:
    task: str = ""
    spare: bool = False  # runs only when nothing else does
    live: bool = False  # a stream that keeps pace with the clock
    large: bool = False  # known from the start to be no short request
    windows: int = 0  # decoded so far
    abandoned: bool = False  # set from another thread when the caller leaves
    versions: dict[str, int] = field(default_factory=dict)  # by task
    clips: dict[str, list[ClipSummary]] = field(default_factory=dict)  # by task
    audio_s: float = 0
    seconds: dict[Stage, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))

    @property
    def long(self) -> bool:
        """Whether it gives way to short requests and live streams."""
        return self.spare or self.large or (self.windows > SHORT_WINDOWS and not self.live)

    def check(self) -> None:
        if self.abandoned:
            raise Abandoned("The caller left before the answer was ready.")

    @contextmanager
    def recording(
        self, file: IO[bytes], channel: int | None, most_s: float
    ) -> Iterator["Recording"]:
        from auricle.audio.decode import Recording  # the engine itself runs without PyAV

        start = time.perf_counter()
        with Recording(file, channel, most_s) as recording:
            self.seconds["decode"] += time.perf_counter() - start
            try:
                yield recording
            finally:
                self.audio_s += recording.duration_s

    def add(self, reply: Classification) -> None:
        levels = (s.level_dbfs for s in reply.segments if s.level_dbfs is not None)
        summary = ClipSummary(reply.status, reply.score, max(levels, default=None))
        self.clips.setdefault(reply.task, []).append(summary)

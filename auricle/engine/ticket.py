"""What one request used and what it was told, for the server's metrics and log."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar, get_args

from auricle.api.replies import Classification, Status

T = TypeVar("T")

Stage = Literal["decode", "spectrogram", "queue", "model"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class ClipSummary(NamedTuple):
    status: Status
    score: float | None
    level_dbfs: float | None  # of the loudest window


@dataclass
class Receipt:
    versions: dict[str, int] = field(default_factory=dict)  # by task
    clips: dict[str, list[ClipSummary]] = field(default_factory=dict)  # by task, one for each clip
    audio_s: float = 0
    seconds: dict[Stage, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0))

    def decoding(self, windows: Iterator[T]) -> Iterator[T]:
        """Audio is decoded on demand, so that stage is the time spent waiting for a window."""
        while True:
            start, window = time.perf_counter(), next(windows, None)
            self.seconds["decode"] += time.perf_counter() - start
            if window is None:
                return
            yield window

    def add(self, reply: Classification) -> None:
        levels = (s.level_dbfs for s in reply.segments if s.level_dbfs is not None)
        summary = ClipSummary(reply.status, reply.score, max(levels, default=None))
        self.clips.setdefault(reply.task, []).append(summary)

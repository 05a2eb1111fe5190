"""Stretches of recordings: those that are found, and what the user says of them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Span:
    file: Path
    start_s: float
    end_s: float  # infinite for the rest of the file
    band_hz: tuple[float, float] | None = None  # of a box that was drawn

    def overlaps(self, other: Span) -> bool:
        return self.file == other.file and self.start_s < other.end_s and other.start_s < self.end_s


@dataclass(frozen=True)
class Hit:
    span: Span
    score: float
    stratum: str = ""  # of the fair sample, if it was drawn for that


@dataclass(frozen=True)
class Decision:
    span: Span
    asked: str  # the label that was sought; empty for background that holds no label at all
    label: str | None  # None for a no
    stratum: str = ""  # an answer of the fair sample measures, and is never learnt

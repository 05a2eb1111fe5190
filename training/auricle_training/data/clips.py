"""What every layout is read into."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Clip:
    path: Path
    labels: tuple[str, ...]  # empty for a folder of loose clips, which only `anomaly` can use
    start_s: float = 0
    end_s: float | None = None  # None: to the end of the file
    fold: int | None = None
    split: Split | None = None
    group: str | None = None  # a speaker, site or source recording that must stay on one side


@dataclass(frozen=True)
class DataSet:
    clips: tuple[Clip, ...]
    layout: str  # in words, such as "a folder per class"
    notes: tuple[str, ...] = ()  # what the reader assumed or left out, for the user to see

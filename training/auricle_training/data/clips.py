"""What every layout is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from auricle.errors import BadData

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
    picked: bool = False  # by a review, so it is no fair sample, and its times are not an event's


@dataclass(frozen=True)
class DataSet:
    clips: tuple[Clip, ...]
    layout: str  # in words, such as "a folder per class"
    notes: tuple[str, ...] = ()  # what the reader assumed or left out, for the user to see
    hint: str | None = None  # for clips with no labels or just one: a sentence on how to get more

    @property
    def summary(self) -> str:
        return "\n".join([f"{len(self.clips)} clips in {self.layout}.", *self.notes])


def in_test_set(clips: Sequence[Clip], test_fold: int | None) -> list[bool]:
    if test_fold is None:
        return [clip.split == "test" for clip in clips]
    folds = sorted({clip.fold for clip in clips if clip.fold is not None})
    if test_fold not in folds:
        known = f"Its folds are {', '.join(map(str, folds))}" if folds else "It has no folds"
        raise BadData(f"The data has no fold {test_fold}. {known}.")
    return [clip.fold == test_fold for clip in clips]

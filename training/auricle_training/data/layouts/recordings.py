"""Cuts long recordings into clips: the annotated stretches, and the background between them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import split_of_folder

POINT_S = 1.0
SHORTEST_BACKGROUND_S = 0.25  # a shorter gap is the slack around a call, not background


@dataclass(frozen=True)
class Selection:
    start_s: float
    end_s: float
    labels: tuple[str, ...]
    group: str | None = None


@dataclass
class Annotations:
    """A recording with no selections was listened to and holds only background."""

    selections: defaultdict[Path, list[Selection]] = field(
        default_factory=lambda: defaultdict(list)
    )
    notes: list[str] = field(default_factory=list)


def _recordings_named_by(labels: Path, locator: Locator) -> list[Path]:
    """`dawn.Table.1.selections.txt` and `dawn_labels.txt` both belong to `dawn.wav`."""
    for mark in reversed(list(re.finditer(r"[._ -]", labels.name))):
        if re.fullmatch(r"[_ -]\d.*", labels.name[mark.start() :]):
            break  # `dawn_2.txt` belongs to another recording
        if matches := locator.search(labels.name[: mark.start()], labels.parent):
            return matches
    return []


def recording_of(labels: Path, locator: Locator) -> Path:
    matches = _recordings_named_by(labels, locator)
    if len(matches) > 1:
        matches = [file for file in matches if file.parent == labels.parent] or matches
    if len(matches) > 1:
        raise BadData(f"{labels} could annotate {some(matches)}. Put it beside just one of them.")
    if not matches:
        raise BadData(
            f"{labels} holds labels, but no recording has its name. "
            "Name it after the recording, as dawn.txt is for dawn.wav."
        )
    return matches[0]


def cut_recordings(annotations: Annotations, root: Path, layout: str) -> DataSet:
    every = [s for selections in annotations.selections.values() for s in selections]
    unnamed = () if any(s.labels for s in every) else ("event",)
    clips: list[Clip] = []
    blank = 0
    for path, selections in annotations.selections.items():
        split = split_of_folder(path, root) if path.is_relative_to(root) else None
        groups = sorted({s.group for s in selections if s.group})
        if len(groups) > 1:
            raise BadData(
                f"{path} has selections in the groups {some(groups)}, but a recording stays on "
                "one side of a split. Group by a column that has one value per recording."
            )
        # Raven repeats a selection for each view and channel.
        cuts: defaultdict[tuple[float, float], set[str]] = defaultdict(set)
        for selection in selections:
            cuts[_span(selection)].update(selection.labels or unnamed)
        blank += sum(not labels for labels in cuts.values())
        cuts.update({gap: {"background"} for gap in _gaps(sorted(cuts))})
        group = groups[0] if groups else None
        clips += (
            Clip(path, tuple(sorted(names)), start, None if end == inf else end, None, split, group)
            for (start, end), names in cuts.items()
            if names
        )
    notes = [
        f"Unannotated stretches of {SHORTEST_BACKGROUND_S} s or more in an annotated recording "
        "are labelled 'background', so every call in it must be annotated.",
        *dict.fromkeys(annotations.notes),
    ]
    if unnamed and every:
        notes.append("No selection has a label, so all are labelled 'event'.")
    if blank:
        notes.append(f"Left out {count(blank, 'selection')} with no label.")
    if points := {s for s in every if s.start_s == s.end_s}:
        notes.append(f"Took the {POINT_S:g} s around {count(len(points), 'point label')}.")
    return DataSet(tuple(clips), layout, tuple(notes))


def _span(selection: Selection) -> tuple[float, float]:
    if selection.end_s > selection.start_s:
        return selection.start_s, selection.end_s
    start_s = max(0.0, selection.start_s - POINT_S / 2)
    return round(start_s, 6), round(start_s + POINT_S, 6)


def _gaps(spans: list[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    reached_s = 0.0
    for start_s, end_s in spans:
        if start_s - reached_s >= SHORTEST_BACKGROUND_S:
            yield reached_s, start_s
        reached_s = max(reached_s, end_s)
    yield reached_s, inf

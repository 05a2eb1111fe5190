"""Cuts long recordings into clips: the annotated stretches, and the background between them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.labels.background import (
    BACKGROUND,
    SHORTEST_BACKGROUND_S,
    Span,
    gaps,
    is_nocall,
)
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import split_of_folder

POINT_S = 1.0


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
    recordings = list(annotations.selections.values())
    unnamed = unnamed_label(recordings)
    clips: list[Clip] = []
    for path, selections in annotations.selections.items():
        split = split_of_folder(path, root) if path.is_relative_to(root) else None
        groups = sorted({s.group for s in selections if s.group})
        if len(groups) > 1:
            raise BadData(
                f"{path} has selections in the groups {some(groups)}, but a recording stays on "
                "one side of a split. Group by a column that has one value per recording."
            )
        group = groups[0] if groups else None
        clips += (
            Clip(path, tuple(names), start, None if end == inf else end, None, split, group)
            for (start, end), names in cut_recording(selections, unnamed).items()
        )
    notes = (*selection_notes(recordings), *dict.fromkeys(annotations.notes))
    return DataSet(tuple(clips), layout, notes)


def cut_recording(selections: list[Selection], unnamed: tuple[str, ...]) -> dict[Span, list[str]]:
    """The labels of each stretch. One that was marked but not labelled is not background."""
    # Raven repeats a selection for each view and channel.
    cuts: defaultdict[Span, set[str]] = defaultdict(set)
    for selection in _calls(selections):
        cuts[_span(selection)].update(selection.labels or unnamed)
    cuts.update({gap: {BACKGROUND} for gap in gaps(cuts)})
    return {span: sorted(names) for span, names in cuts.items() if names}


def unnamed_label(recordings: list[list[Selection]]) -> tuple[str, ...]:
    return () if any(s.labels for found in recordings for s in _calls(found)) else ("event",)


def selection_notes(recordings: list[list[Selection]]) -> list[str]:
    notes = [
        f"Unannotated stretches of {SHORTEST_BACKGROUND_S} s or more in an annotated recording "
        "are labelled 'background', so every call in it must be annotated."
    ]
    blank = sum(
        len({_span(s) for s in found} - {_span(s) for s in found if s.labels})
        for found in recordings
    )
    if blank and unnamed_label(recordings):
        notes.append("No selection has a label, so all are labelled 'event'.")
    elif blank:
        notes.append(f"Left out {count(blank, 'selection')} with no label.")
    if points := sum(
        len({s for s in _calls(found) if s.start_s == s.end_s}) for found in recordings
    ):
        notes.append(f"Took the {POINT_S:g} s around {count(points, 'point label')}.")
    return notes


def _calls(selections: list[Selection]) -> list[Selection]:
    """BirdNET gives a recording with no calls one row, `nocall`, whose times mean nothing."""
    return [s for s in selections if not (s.labels and all(map(is_nocall, s.labels)))]


def _span(selection: Selection) -> Span:
    if selection.end_s > selection.start_s:
        return selection.start_s, selection.end_s
    start_s = max(0.0, selection.start_s - POINT_S / 2)
    return round(start_s, 6), round(start_s + POINT_S, 6)

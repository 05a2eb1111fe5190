"""Audio that holds none of the labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from pathlib import Path

from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.messages import count
from auricle_training.data.spelling import plain, tidy

BACKGROUND = "background"
SHORTEST_BACKGROUND_S = 0.25  # a shorter gap is the slack around a call, not background

Span = tuple[float, float]  # seconds; the end of a file is `inf`


def is_nocall(label: str) -> bool:
    """BirdNET's word for background."""
    return tidy(label).casefold() == "nocall"


def gaps(events: Iterable[Span], within: Span = (0.0, inf)) -> Iterator[Span]:
    reached_s, limit_s = within
    for start_s, end_s in sorted(events):
        if start_s >= limit_s:
            break
        if start_s - reached_s >= SHORTEST_BACKGROUND_S:
            yield reached_s, start_s
        reached_s = max(reached_s, end_s)
    if limit_s - reached_s >= SHORTEST_BACKGROUND_S:
        yield reached_s, limit_s


def rename_nocall(data: DataSet) -> DataSet:
    clips = tuple(
        replace(clip, labels=tuple(BACKGROUND if is_nocall(x) else x for x in clip.labels))
        for clip in data.clips
    )
    notes = [f"Read the label 'nocall' as {BACKGROUND!r}."] if clips != data.clips else []
    return replace(data, clips=clips, notes=(*data.notes, *notes))


def keep_events_out_of_background(data: DataSet) -> DataSet:
    """Overlapping windows, or two annotators, can call a stretch both."""
    events: defaultdict[Path, list[Span]] = defaultdict(list)
    for clip in data.clips:
        if _events(clip):
            events[clip.path].append(_span(clip))
    clips: list[Clip] = []
    changed = 0
    for clip in data.clips:
        parts = _apart(clip, events[clip.path])
        changed += parts != [clip]
        clips += parts
    if not changed:
        return data
    note = f"Took labelled events out of {count(changed, 'clip')} of {BACKGROUND}."
    return replace(data, clips=tuple(dict.fromkeys(clips)), notes=(*data.notes, note))


def _apart(clip: Clip, events: list[Span]) -> list[Clip]:
    if labels := _events(clip):
        return [replace(clip, labels=labels)]
    start_s, end_s = _span(clip)
    inside = [
        (first_s, last_s) for first_s, last_s in events if first_s < end_s and last_s > start_s
    ]
    if not inside:
        return [clip]
    return [
        replace(clip, start_s=first_s, end_s=None if last_s == inf else last_s)
        for first_s, last_s in gaps(inside, (start_s, end_s))
    ]


def _events(clip: Clip) -> tuple[str, ...]:
    return tuple(label for label in clip.labels if plain(label) != BACKGROUND)


def _span(clip: Clip) -> Span:
    return clip.start_s, inf if clip.end_s is None else clip.end_s

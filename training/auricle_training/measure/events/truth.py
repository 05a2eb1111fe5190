"""Labelled clips, put back together as recordings with events in them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from auricle.task.head import Head
from auricle_training.data.clips import Clip
from auricle_training.data.labels.background import SHORTEST_BACKGROUND_S, Span
from auricle_training.labels import ANOMALY, BACKGROUND, normal_labels

WHOLE: Span = (0, math.inf)  # the file has the label, and nothing says where or how often


@dataclass(frozen=True)
class Annotated:
    path: Path
    events: dict[str, list[Span]]  # by label, in order
    judged: list[Span]  # what was labelled, as an event or as background

    @property
    def timed(self) -> dict[str, list[Span]]:
        return {label: spans for label, spans in self.events.items() if spans != [WHOLE]}


def annotated(clips: Sequence[Clip], head: Head) -> list[Annotated]:
    """Spans of one label that touch are one event, as BirdNET's rows are.

    A review's hits are left out: they show neither where events end nor how often they are false.
    """
    manifest, clips = head.manifest, [clip for clip in clips if not clip.picked]
    wanted = {label.name for label in manifest.labels if not label.background}
    labelled = [clip for clip in clips if clip.labels != (BACKGROUND,)]
    normal = {BACKGROUND} | normal_labels(labelled, manifest.evidence.clips_per_class)
    by_file: defaultdict[Path, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_file[clip.path].append(clip)
    recordings = []
    for path, own in by_file.items():
        events: defaultdict[str, list[Span]] = defaultdict(list)
        for clip in own:
            faults = set() if normal.issuperset(clip.labels) else {ANOMALY}
            for label in wanted.intersection(clip.labels) if head.supervised else faults:
                events[label].append(_span(clip))
        judged = _joined(map(_span, own), SHORTEST_BACKGROUND_S)
        recordings.append(Annotated(path, {x: _joined(s, 1e-3) for x, s in events.items()}, judged))
    return recordings


def _span(clip: Clip) -> Span:
    return clip.start_s, math.inf if clip.end_s is None else clip.end_s


def _joined(spans: Iterable[Span], slack_s: float) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= slack_s:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined

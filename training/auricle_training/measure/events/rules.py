"""Sets each label's rules for making events, so that events come out as they were annotated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from auricle.api.operating_point import LabelRules
from auricle.audio.floor import SLICES, Floor
from auricle.task.file import TaskFile
from auricle.task.manifest import Manifest, TaskRules
from auricle_training.measure.events.sweep import Heard, Tally, Trial, sweep
from auricle_training.measure.events.truth import Annotated
from auricle_training.progress import Progress

Band = tuple[float, float]  # hertz

_FEW = 10  # percent of the annotations may be closer or shorter than the rules expect
_PAUSE_SHARE = 0.6  # of a typical event: a longer pause is not inside one
_SHORTEST_SHARE = 0.25  # of a short annotation, as boxes are drawn loosely
_BAND_SHARE = 0.9  # of a typical event's power
# Each is tried in turn, as a factor on the rule's first value.
_CHANGES = (
    ("edge_db", (1.4, 0.7, 0.5)),
    ("max_gap_s", (0.5, 1.5, 2)),
    ("min_duration_s", (0, 2)),
    ("min_windows", (0.5, 1.5)),
)
# A change is kept if it gains this much F1, and this many mistakes' worth. Less is often chance.
_LEAST_GAIN, _LEAST_MISTAKES = 0.01, 3


def rules_from_annotations(recordings: Sequence[Annotated], window_s: float) -> TaskRules:
    lengths, gaps = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for recording in recordings:
        for label, spans in recording.timed.items():
            lengths[label] += (min(end - start, 10 * window_s) for start, end in spans)
            gaps[label] += (start - end for (_, end), (start, _) in pairwise(spans))
    labels = {}
    for label, own in lengths.items():
        closest_s = np.percentile(gaps[label], _FEW) if gaps[label] else np.inf
        max_gap_s = min(closest_s / 2, _PAUSE_SHARE * np.median(own), window_s)
        shortest_s = min(_SHORTEST_SHARE * np.percentile(own, _FEW), window_s / 2)
        labels[label] = LabelRules(
            max_gap_s=round(max_gap_s, 3),
            min_duration_s=round(shortest_s, 3),
            min_windows=2,
            edge_db=12 if max_gap_s < window_s else 20,  # noise can fill a short pause
        )
    return TaskRules(labels=labels)


def refine_rules(file: TaskFile, first: TaskRules, heard: Sequence[Heard]) -> TaskRules:
    """Changes one rule at a time, for each label whose F1 on `heard` gains by it."""
    best, bands = dict(first.labels), _useful_bands(file, first, heard)
    for name, factors in _CHANGES:
        options = [
            {label: _scaled(rules, name, factor) for label, rules in best.items()}
            for factor in (1, *factors)
        ]
        tallies = _tried(file, [TaskRules(labels=x, bands_hz=bands) for x in options], heard)
        for label in best:
            unchanged, *changed = (tally.counts[label].f1 for tally in tallies)
            annotated = max(tallies[0].counts[label].annotated, 1)
            margin = max(_LEAST_GAIN, _LEAST_MISTAKES / (2 * annotated))
            best[label] = options[int(np.argmax([unchanged + margin, *changed]))][label]
    return TaskRules(labels=best, bands_hz=bands)


def with_rules(file: TaskFile, rules: TaskRules) -> TaskFile:
    return TaskFile(file.manifest.model_copy(update={"events": rules}), file.tensors)


def _tried(file: TaskFile, options: Sequence[TaskRules], heard: Sequence[Heard]) -> list[Tally]:
    return sweep(heard, [Trial(with_rules(file, rules).head()) for rules in options], Progress())


def _useful_bands(file: TaskFile, rules: TaskRules, heard: Sequence[Heard]) -> dict[str, Band]:
    """Those that lose nothing on `heard`. Wind that is louder than the calls can mislead one."""
    bands = dict(_bands(file.manifest, heard))
    plain, banded = _tried(file, [rules, rules.model_copy(update={"bands_hz": bands})], heard)
    return {
        label: band
        for label, band in bands.items()
        if label in rules.labels and banded.counts[label].f1 >= plain.counts[label].f1
    }


def _bands(manifest: Manifest, heard: Sequence[Heard]) -> Iterator[tuple[str, Band]]:
    """From the sound above the floor in each annotation. Loud ones count no more than faint."""
    slice_s = manifest.front_end.window_s / SLICES
    shares = defaultdict(list)
    for recording, hops in heard:
        sound = np.array([power for hop in hops for power in hop.sound])  # [slices, bands]
        times = (np.arange(len(sound)) + 0.5) * slice_s
        for label, spans in recording.timed.items():
            for first, last in np.searchsorted(times, spans):
                if (power := sound[first:last].sum(0)).any():
                    shares[label].append(power / power.sum())
    edges_hz, tail = Floor(manifest.front_end).edges_hz, (1 - _BAND_SHARE) / 2
    for label, own in shares.items():
        low, high = np.searchsorted(np.cumsum(np.mean(own, 0)), [tail, 1 - tail])
        yield label, (round(edges_hz[low]), round(edges_hz[high + 1]))


def _scaled(rules: LabelRules, name: str, factor: float) -> LabelRules:
    return LabelRules(**dict(rules) | {name: round(getattr(rules, name) * factor, 3)})

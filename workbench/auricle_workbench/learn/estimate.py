"""A stratified random sample of the moments, and the precision and recall that it shows.

A stratum is a range of ranks under the head. Each answer stands for its stratum's size over that
stratum's answers, whichever head it is later used to measure.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from auricle.task.head import Scores
from auricle_training.measure.metrics import with_interval
from auricle_training.prepare.examples import Indices, Mask

MIN_ANSWERS = 10
USUAL_THRESHOLD = 0.5
THRESHOLDS = [0.01, 0.02, *(number / 20 for number in range(1, 20)), 0.98, 0.99]

_FIRST_STRATUM = 16  # moments. Each later stratum is as large as all before it
_STRATUM = re.compile(r"ranks (\d{1,12}) to (\d{1,12})")


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    threshold: float
    precision: Interval | None  # None if no answer's score reaches the threshold
    recall: Interval | None  # None if no answer is a yes


@dataclass(frozen=True)
class Estimate:
    points: list[Point]
    suggested: float  # the threshold with the highest F1
    answers: int


def ranks_of(stratum: str) -> range | None:
    """From 0. None if it is not one of ours."""
    found = _STRATUM.fullmatch(stratum)
    return range(int(found[1]) - 1, int(found[2])) or None if found else None


def draw(
    ranked: Indices, free: Mask, expected: int, answered: Sequence[range]
) -> Iterator[tuple[int, str]]:
    """Windows with their strata, in an order that is balanced wherever the user stops.

    `ranked` has a window for each moment, of which about `expected` are thought to be a yes.
    """
    edges = [0]
    while edges[-1] < len(ranked):
        edges.append(min(max(2 * edges[-1], _FIRST_STRATUM), len(ranked)))
    luck = np.random.default_rng(0).random(len(free))
    counts, waiting, shares = Counter(ranks.start for ranks in answered), {}, {}
    reach = 2 * max(expected, _FIRST_STRATUM)
    for start, end in pairwise(edges):
        members = ranked[start:end][free[ranked[start:end]]]
        waiting[start, end] = iter(members[np.argsort(luck[members])])
        # Every moment that is likely a yes has the same chance, and later ones ever less.
        shares[start, end] = (end - start) * min(reach / end, 1) ** 1.5
    while waiting:
        start, end = max(waiting, key=lambda x: shares[x] / (counts[x[0]] + 0.25))
        if (window := next(waiting[start, end], None)) is None:
            del waiting[start, end]
        else:
            counts[start] += 1
            yield int(window), f"ranks {start + 1} to {end}"


def estimate(strata: Sequence[range], yes: Mask, scores: Scores) -> Estimate:
    counts = Counter(ranks.start for ranks in strata)
    weights = np.array([max(len(ranks) / counts[ranks.start], 1) for ranks in strata])
    # A miss that the sample has not met is likeliest in the stratum after the last with a yes.
    starts = np.array([ranks.start for ranks in strata])
    later = np.flatnonzero(starts > starts[yes].max(initial=-1))
    unseen = float(weights[later[starts[later].argmin()]]) if len(later) else 0
    points = []
    for threshold in THRESHOLDS:
        found = scores >= threshold
        precision = _share(yes[found], weights[found])
        points.append(Point(threshold, precision, _share(found[yes], weights[yes], unseen)))
    best = max(points, key=lambda x: (round(_f1(x), 2), -abs(x.threshold - USUAL_THRESHOLD)))
    return Estimate(points, best.threshold, len(strata))


def _share(hits: Mask, weights: Scores, unseen: float = 0) -> Interval | None:
    """A 95% interval, for Kish's effective sample size. The low end allows for `unseen`."""
    if not len(hits):
        return None
    total = float(weights.sum())
    share, count = float(weights[hits].sum()) / total, total**2 / float(weights @ weights)
    _, low, high = with_interval("share", share, count).values()
    return Interval(share, min(low, share * total / (total + unseen)), max(high, share))


def _f1(point: Point) -> float:
    if not (point.precision and point.recall and point.recall.value):
        return 0
    return 2 / (1 / point.precision.value + 1 / point.recall.value)

"""Decides whether int8 keeps a task's answers, from what it did to the logits of its clips.

A served task must keep 98% of its answers, and its accuracy to a point. The limits leave a margin.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from auricle.task.head import Scores
from auricle.task.manifest import Int8Record, Output

MIN_CLIPS = 20  # fewer do not show how far logits move
_MOST_CHANGED, _MOST_LOST = 0.015, 0.005
_MOST_RISK = 0.0175  # it is an upper estimate, so it needs less margin
_CONFIDENCE = 0.95
_NEAR = 0.1  # the share of clips that shows how densely margins lie near a boundary

Marks = NDArray[np.bool_]  # [clips, labels]


def measure_int8(
    output: Output,
    floats: ArrayLike,
    int8: ArrayLike,
    truth: ArrayLike,
    scales: Sequence[str | None],
    thresholds: ArrayLike = 0.5,
) -> Int8Record:
    """The record for a manifest's `evidence.int8`. `scales` is from `Engine.scales`.

    `floats` and `int8` are held-out logits, [clips, labels], and `truth` marks each clip's labels.
    An anomaly task's logits are 0 and log(distance / limit). Only a sigmoid task has `thresholds`:
    they are scores, so its logits must be divided by the temperature.
    """
    before, after = np.asarray(floats, np.float64), np.asarray(int8, np.float64)
    marks = np.asarray(truth, np.bool_)
    if not (before.ndim == 2 and before.shape == after.shape == marks.shape):
        raise ValueError("the logits and the truth must all be [clips, labels]")
    same, lost, risk = 0.0, 0.0, 1.0
    if len(before) and np.isfinite(before).all() and np.isfinite(after).all():
        if output == "sigmoid":
            boundaries = special.logit(np.clip(thresholds, 1e-12, 1 - 1e-12))
            before, after = before - boundaries, after - boundaries
            answers = before >= 0, after >= 0
            right = [(answer == marks).all(1) for answer in answers]
            margins, moves = _towards_thresholds(before, after)
        else:
            answers = _top(before), _top(after)
            right = [(answer & marks).any(1) for answer in answers]
            margins, moves = _towards_rivals(before, after)
        same = float((answers[0] == answers[1]).all(1).mean())
        lost = _accuracy_lost(right[0], right[1], marks)
        # New clips may lie on the other side of a boundary, where a move away is a move towards.
        risk = max(_risk(margins, moves), _risk(margins, -moves))
    kept = 1 - same <= _MOST_CHANGED and lost <= _MOST_LOST and risk <= _MOST_RISK
    return Int8Record(
        scales=list(scales),
        clips=len(before),
        same=round(same, 4),
        accuracy_lost=round(lost, 4),
        risk=round(risk, 4),
        passed=any(scales) and kept,
    )


def _top(logits: Scores) -> Marks:
    return np.arange(logits.shape[1]) == logits.argmax(1)[:, None]


def _towards_rivals(before: Scores, after: Scores) -> tuple[Scores, Scores]:
    """The lead of each clip's label over the next, and how much of it int8 takes away."""
    top = _top(before)
    lead, left = (x[top] - np.where(top, -1e30, x).max(1) for x in (before, after))
    return lead, lead - left


def _towards_thresholds(before: Scores, after: Scores) -> tuple[Scores, Scores]:
    """The same, for the label that is nearest to its threshold, which is at 0."""
    sides = np.where(before >= 0, 1, -1)
    lead, left = (before * sides).min(1), (after * sides).min(1)
    return lead, lead - left


def _accuracy_lost(before: NDArray[np.bool_], after: NDArray[np.bool_], truth: Marks) -> float:
    """Plain or balanced, whichever loses more: a rare label must not pay for the rest."""
    lost = before.astype(np.float64) - after
    by_label = [lost[has].mean() for has in truth.T if has.any()]
    return float(max(lost.mean(), np.mean(by_label) if by_label else 0))


def _risk(margins: Scores, moves: Scores) -> float:
    """An upper estimate of the chance that a new clip moves by more than its margin.

    Counting changed answers would need hundreds of clips. This tries every move on every margin,
    and takes it that margins lie evenly between 0 and the nearest that were seen.
    """
    count = len(margins)
    if count < MIN_CLIPS:
        return 1.0
    margins = np.sort(margins)
    ranks = np.arange(int(np.ceil(_NEAR * count)), count + 1)
    # At most this share of all clips has a margin under the one of each rank.
    shares = special.betaincinv(ranks, count + 1 - ranks, _CONFIDENCE)
    bound = np.interp(moves, [0, *margins[ranks - 1]], [0, *shares], left=0, right=1)
    chances = np.maximum(bound, np.searchsorted(margins, moves) / count)
    doubt = special.stdtrit(count - 1, _CONFIDENCE) * chances.std(ddof=1) / count**0.5
    return float(min(chances.mean() + doubt, 1))

"""Sets what a score means, and what counts as familiar audio, from held-out clips."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax

from auricle.audio.front_end import Floats
from auricle.task.head import Head, Scored, Scores, lead
from auricle.task.manifest import Label
from auricle_training.learn.fit import Fit
from auricle_training.measure.metrics import precision_and_recall
from auricle_training.plan import Plan

_USUAL = 0.95  # the share of ordinary audio that should be within a limit
_MIN_TO_SET_LIMITS = 10  # held-out clips
_ALWAYS_FAMILIAR = 0.1  # a cosine distance, well above what rounding can cause
_UNRELATED = 1  # the cosine distance between sounds with nothing in common
_ALWAYS_STRONG = 0.99  # a score
_THRESHOLDS = (0.1, 0.9)  # the least and most that a multi-label task's can be


def calibrate(plan: Plan, fit: Fit) -> Fit:
    sure = fit.held_out.judged(plan)
    targets = plan.targets(sure.windows)
    if plan.exclusive:
        fit = _with(fit, temperature=fit_temperature(sure.logits, targets))
    elif len(targets):
        temperature, shifts = fit_sigmoids(sure.logits, targets)
        head = fit.head | {"head.bias": fit.head["head.bias"] + shifts}
        held_out = replace(fit.held_out, logits=fit.held_out.logits + shifts)
        without = {
            fold: (learned, own | {"head.bias": own["head.bias"] + shifts})
            for fold, (learned, own) in fit.without.items()
        }
        fit = _with(
            replace(fit, head=head, held_out=held_out, without=without), temperature=temperature
        )
        fit = _with(fit, labels=_thresholded(plan, fit))
    return _with_limits(plan, fit)


def fit_temperature(logits: Floats, targets: Floats) -> float:
    """The one that makes the true labels likeliest, under a softmax."""
    if not len(logits):
        return 1
    # Platt's prior: n right answers out of n are not evidence of certainty.
    doubt = 1 / (len(logits) + 2)
    soft = targets * (1 - doubt) + (1 - targets) * doubt / max(targets.shape[1] - 1, 1)

    def loss(log_temperature: float) -> float:
        z = logits.astype(np.float64) / math.exp(log_temperature)
        return float(-(soft * log_softmax(z, axis=1)).sum())

    return round(math.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x), 4)


def fit_sigmoids(logits: Floats, targets: Floats) -> tuple[float, Floats]:
    """One temperature, and a shift for each label's logit: ridge holds a rare label's far down."""
    present, absent = targets.sum(0), (1 - targets).sum(0)
    soft = np.where(targets > 0, (present + 1) / (present + 2), 1 / (absent + 2))  # Platt's prior
    seen = (present > 0) & (absent > 0)

    def loss(values: Scores) -> tuple[float, Scores]:
        z = logits * values[0] + values[1:]
        errors = (expit(z) - soft) * seen
        value = -((soft * log_expit(z) + (1 - soft) * log_expit(-z)) * seen).sum()
        return float(value), np.r_[(errors * logits).sum(), errors.sum(0)]

    start = np.r_[1.0, np.zeros(len(seen))]
    bounds = [(math.exp(-4), math.exp(4))] + [(None, None)] * len(seen)
    slope, *offsets = minimize(loss, start, jac=True, bounds=bounds).x
    shifts = np.array(offsets) / slope
    shifts[~seen] = np.median(shifts[seen]) if seen.any() else 0
    return round(1 / slope, 4), shifts.astype(np.float32)


def best_threshold(scores: Scores, truth: np.ndarray) -> float:
    """The one with the highest F1: of those that tie, the nearest to a half."""
    if not truth.any():
        return 0.5
    cuts, precision, recall = precision_and_recall(scores, truth)
    best = int((2 * precision * recall / np.maximum(precision + recall, 1e-12)).argmax())
    low, high = np.r_[cuts, 0][best + 1], cuts[best]
    margin = (high - low) / 4
    return round(float(np.clip(np.clip(0.5, low + margin, high - margin), *_THRESHOLDS)), 4)


def usual_limit(values: Sequence[float]) -> float:
    """The conformal quantile: a new clip like these exceeds it about one time in twenty."""
    rank = min(math.ceil(_USUAL * (len(values) + 1)), len(values))
    return sorted(values)[rank - 1]


def _thresholded(plan: Plan, fit: Fit) -> tuple[Label, ...]:
    clips = fit.held_out.by_clip(plan, fit.file(plan).head())
    scores = np.array([scored.scores for scored in clips.values()])
    labels = []
    for label, column in zip(plan.labels, scores.T, strict=True):
        truth = np.array([label.name in plan.examples.clips[index].labels for index in clips])
        labels.append(label.model_copy(update={"threshold": best_threshold(column, truth)}))
    return tuple(labels)


def _with_limits(plan: Plan, fit: Fit) -> Fit:
    head = fit.file(plan).head()
    clips = fit.held_out.by_clip(plan, head)
    right, wrong = _events(plan, head, clips.items())
    if len(events := right + wrong) < _MIN_TO_SET_LIMITS:
        return fit
    limit, least = _usual_distance(events), _usual_lead(events)
    if any(plan.examples.stretches[index] for index in clips):
        # Other sounds were tried too. A limit that is far from every mistake only loses events.
        limit = max(limit, (limit + min((x.distance for x in wrong), default=_UNRELATED)) / 2)
        least = min(least, (least + max((lead(x.scores) for x in wrong), default=0)) / 2)
    # A sound in noise is less like the others than a clean one, and recordings hold few clean ones.
    if noisy := _events(plan, head, fit.held_out.mixed(plan).by_window(plan, head))[0]:
        limit, least = max(limit, _usual_distance(noisy)), min(least, _usual_lead(noisy))
    fit = _with(fit, max_distance=max(limit, _ALWAYS_FAMILIAR))
    if not plan.exclusive:
        return fit
    rest = np.full(len(plan.labels) - 1, (1 - _ALWAYS_STRONG) / (len(plan.labels) - 1))
    return _with(fit, min_lead=min(least, lead(np.r_[_ALWAYS_STRONG, rest])))


def _usual_distance(heard: Sequence[Scored]) -> float:
    return usual_limit([x.distance for x in heard])


def _usual_lead(heard: Sequence[Scored]) -> float:
    return -usual_limit([-lead(x.scores) for x in heard])


def _events(
    plan: Plan, head: Head, heard: Iterable[tuple[int, Scored]]
) -> tuple[list[Scored], list[Scored]]:
    """Of those whose best label is not background, the right and the wrong."""
    right: list[Scored] = []
    wrong: list[Scored] = []
    for clip, scored in heard:
        if not (label := plan.labels[head.best(scored.scores)]).background:
            (right if label.name in plan.examples.clips[clip].labels else wrong).append(scored)
    return right, wrong


def _with(fit: Fit, **fields: object) -> Fit:
    return replace(fit, fields=fit.fields | fields)

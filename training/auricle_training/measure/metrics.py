"""How good a task's verdicts are on labelled clips."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.stats import binomtest, rankdata

from auricle.api.replies import Status
from auricle.task.head import Head, Scored
from auricle_training.data.clips import Clip

CALIBRATION_BINS = 10
NORMAL, ANOMALY = "normal", "anomaly"


@dataclass(frozen=True)
class Verdict:
    clip: Clip
    truth: tuple[str, ...]
    label: str | None
    score: float
    status: Status
    right: bool  # the top label is one of the true ones
    found: frozenset[str]  # every label that the task reports
    distance: float = 0


def judge(head: Head, clip: Clip, scored: Scored | None) -> Verdict:
    manifest, truth = head.manifest, clip.labels
    if not head.supervised:
        truth = (NORMAL if is_normal(clip) else ANOMALY,)
    if scored is None:  # digital silence is right only as background
        quiet = all(label.background for label in manifest.labels if label.name in truth)
        return Verdict(clip, truth, None, 1, "silence", quiet, frozenset(truth if quiet else ()))
    best = int(scored.scores.argmax())
    label = manifest.labels[best].name
    found = compress(manifest.label_names, head.found(scored.scores, head.thresholds))
    status, score = head.status(scored), float(scored.scores[best])
    right = label in truth
    return Verdict(clip, truth, label, score, status, right, frozenset(found), scored.distance)


def is_normal(clip: Clip) -> bool:
    return all(label.casefold() in (NORMAL, "good", "ok", "healthy") for label in clip.labels)


def summarise(verdicts: Sequence[Verdict], head: Head) -> dict[str, float]:
    count = len(verdicts)
    right = sum(verdict.right for verdict in verdicts)
    low, high = binomtest(right, count).proportion_ci(method="wilson")
    truths = Counter(label for verdict in verdicts for label in verdict.truth)
    metrics = {
        "accuracy": right / count,
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "clips": count,
        "majority_baseline": max(truths.values()) / count,
        "calibration_error": sum(n * abs(s - a) for s, a, n in calibration(verdicts)) / count,
        "uncertain": sum(verdict.status == "uncertain" for verdict in verdicts) / count,
    }
    if not head.exclusive:
        metrics["exact_match"] = sum(v.found == set(v.truth) for v in verdicts) / count
    if not head.supervised and len(truths) == 2:
        ranks = rankdata([verdict.distance for verdict in verdicts])
        rank = np.mean([r for r, v in zip(ranks, verdicts, strict=True) if ANOMALY in v.truth])
        metrics["auc"] = float(rank - (truths[ANOMALY] + 1) / 2) / truths[NORMAL]
    return metrics


def recalls(verdicts: Sequence[Verdict]) -> dict[str, float]:
    totals = Counter(label for verdict in verdicts for label in verdict.truth)
    hits = Counter(label for v in verdicts for label in v.truth if label in v.found)
    return {label: hits[label] / totals[label] for label in sorted(totals)}


def calibration(verdicts: Sequence[Verdict]) -> list[tuple[float, float, int]]:
    """Mean score, accuracy and count, for each equal-width bin of the top score that has clips."""
    scores = np.array([verdict.score for verdict in verdicts])
    right = np.array([verdict.right for verdict in verdicts])
    bins = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    masks = (bins == number for number in np.unique(bins))
    return [(float(scores[m].mean()), float(right[m].mean()), int(m.sum())) for m in masks]


def headline(metrics: dict[str, float]) -> str:
    text = (
        f"Accuracy {metrics['accuracy']:.1%} on {metrics['clips']:.0f} clips (95% interval "
        f"{metrics['accuracy_low']:.1%} to {metrics['accuracy_high']:.1%}; always guessing the "
        f"commonest label gets {metrics['majority_baseline']:.1%})."
    )
    return f"{text} AUC {metrics['auc']:.3f}." if "auc" in metrics else text

"""How good a task's verdicts are on labelled clips."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from auricle.api.replies import Status
from auricle.task.head import Scored, status_of
from auricle.task.manifest import Manifest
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


def judge(manifest: Manifest, clip: Clip, scored: Scored | None) -> Verdict:
    truth = clip.labels
    if manifest.output == "anomaly":
        truth = (NORMAL if is_normal(clip) else ANOMALY,)
    if scored is None:  # digital silence is right only as background
        quiet = all(label.background for label in manifest.labels if label.name in truth)
        return Verdict(clip, truth, None, 1, "silence", quiet, frozenset(truth if quiet else ()))
    best = int(scored.scores.argmax())
    label, found = manifest.labels[best].name, {manifest.labels[best].name}
    if manifest.output == "sigmoid":
        pairs = zip(manifest.labels, scored.scores, strict=True)
        found = {each.name for each, score in pairs if score >= each.threshold}
    status, score = status_of(manifest, scored), float(scored.scores[best])
    right = label in truth
    return Verdict(clip, truth, label, score, status, right, frozenset(found), scored.distance)


def is_normal(clip: Clip) -> bool:
    return all(label.casefold() in (NORMAL, "good", "ok", "healthy") for label in clip.labels)


def summarise(verdicts: Sequence[Verdict], manifest: Manifest) -> dict[str, float]:
    count = len(verdicts)
    accuracy = sum(verdict.right for verdict in verdicts) / count
    low, high = wilson(accuracy, count)
    truths = Counter(label for verdict in verdicts for label in verdict.truth)
    metrics = {
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "clips": count,
        "majority_baseline": max(truths.values()) / count,
        "calibration_error": sum(n * abs(s - a) for s, a, n in calibration(verdicts)) / count,
        "uncertain": sum(verdict.status == "uncertain" for verdict in verdicts) / count,
    }
    if manifest.output == "sigmoid":
        metrics["exact_match"] = sum(v.found == set(v.truth) for v in verdicts) / count
    if manifest.output == "anomaly" and len(truths) == 2:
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


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    z2 = 1.96**2 / count
    half = math.sqrt(z2 * share * (1 - share) + z2**2 / 4)
    return max(0, (share + z2 / 2 - half) / (1 + z2)), min(1, (share + z2 / 2 + half) / (1 + z2))


def headline(metrics: dict[str, float]) -> str:
    text = (
        f"Accuracy {metrics['accuracy']:.1%} on {metrics['clips']:.0f} clips (95% interval "
        f"{metrics['accuracy_low']:.1%} to {metrics['accuracy_high']:.1%}; always guessing the "
        f"commonest label gets {metrics['majority_baseline']:.1%})."
    )
    return f"{text} AUC {metrics['auc']:.3f}." if "auc" in metrics else text

"""How good a task's verdicts are on labelled clips."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from auricle.api.replies import Status
from auricle.task.head import Head, Scored, Scores
from auricle.task.manifest import Evidence, Label
from auricle_training.data.clips import Clip
from auricle_training.labels import ANOMALY, NORMAL

CALIBRATION_BINS = 10
Z_95 = float(ndtri(0.975))
_UNEQUAL = 1.5  # the commonest label's clips, over the rarest's


@dataclass(frozen=True)
class Verdict:
    clip: Clip
    truth: tuple[str, ...]
    label: str | None
    score: float
    status: Status
    right: bool  # the reply's label is one of the true ones
    found: frozenset[str]  # every label that the task reports
    scores: Scores = field(default_factory=lambda: np.empty(0), compare=False)


def judge(head: Head, clip: Clip, scored: Scored | None, normal: Set[str] = frozenset()) -> Verdict:
    """`normal` has the data's labels that an anomaly task should not alarm on."""
    labels, truth = head.manifest.labels, clip.labels
    if not head.supervised:
        truth = (NORMAL if set(truth) <= normal else ANOMALY,)
    if scored is None:  # digital silence is right only as background
        quiet = all(label.background for label in labels if label.name in truth)
        found = frozenset(truth if quiet else ())
        scores = np.array([float(label.background) for label in labels])
        return Verdict(clip, truth, None, 1, "silence", quiet, found, scores)
    best = head.best(scored.scores)
    label, score = labels[best].name, float(scored.scores[best])
    found = frozenset(
        compress(head.manifest.label_names, head.found(scored.scores, head.thresholds))
    )
    return Verdict(
        clip, truth, label, score, head.status(scored), label in truth, found, scored.scores
    )


def summarise(verdicts: Sequence[Verdict], head: Head) -> dict[str, float]:
    count, recall = len(verdicts), recalls(verdicts)
    truths = Counter(label for verdict in verdicts for label in verdict.truth)
    metrics = with_interval("accuracy", np.mean([verdict.right for verdict in verdicts]), count)
    metrics |= {
        "clips": count,
        "majority_baseline": max(truths.values()) / count,
        "calibration_error": sum(n * abs(s - a) for s, a, n in calibration(verdicts)) / count,
        "uncertain": sum(verdict.status == "uncertain" for verdict in verdicts) / count,
    }
    if not head.supervised:
        return metrics | _alarms(verdicts, recall, truths)
    if not head.exclusive:
        return metrics | _by_label(verdicts, head.manifest.labels)
    # As many clips as would give a plain accuracy the same variance.
    worth = len(truths) ** 2 / sum(1 / clips for clips in truths.values())
    metrics |= with_interval("balanced_accuracy", np.mean(list(recall.values())), worth)
    return metrics | {"imbalance": max(truths.values()) / min(truths.values())}


def recalls(verdicts: Sequence[Verdict]) -> dict[str, float]:
    totals = Counter(label for verdict in verdicts for label in verdict.truth)
    hits = Counter(label for v in verdicts for label in v.truth if label in v.found)
    return {label: hits[label] / totals[label] for label in sorted(totals)}


def unmeasured(verdicts: Sequence[Verdict], head: Head) -> list[str]:
    return sorted(set(head.manifest.label_names) - recalls(verdicts).keys())


def calibration(verdicts: Sequence[Verdict]) -> list[tuple[float, float, int]]:
    """Mean score, accuracy and count, for each equal-width bin of the top score that has clips."""
    scores = np.array([verdict.score for verdict in verdicts])
    right = np.array([verdict.right for verdict in verdicts])
    bins = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    masks = (bins == number for number in np.unique(bins))
    return [(float(scores[m].mean()), float(right[m].mean()), int(m.sum())) for m in masks]


def precision_and_recall(scores: Scores, truth: NDArray[np.bool_]) -> tuple[Scores, Scores, Scores]:
    """Each distinct score, from the highest, and both figures with that as the threshold."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(truth[order])[ends]
    return scores[order][ends], hits / (ends + 1), hits / truth.sum()


def headline(evidence: Evidence) -> str:
    """Leads with the figure that suits the task, and names the labels that it leaves out."""
    metrics, missing = evidence.metrics, ", ".join(map(repr, evidence.unmeasured[:10]))
    if len(evidence.unmeasured) > 10:
        missing += f" and {len(evidence.unmeasured) - 10} more"
    gaps = f" Not measured, as no clips were held out: {missing}." if missing else ""

    def share(name: str) -> str:
        low, high = metrics[f"{name}_low"], metrics[f"{name}_high"]
        return f"{metrics[name]:.1%} (95% interval {low:.1%} to {high:.1%})"

    if not metrics:
        return "No label has clips from two recordings, so nothing could be measured."
    clips = f"{metrics['clips']:.0f} clips"
    if rates := [x for x in ("detection_rate", "false_alarm_rate") if x in metrics]:
        words = {"detection_rate": "Faults detected", "false_alarm_rate": "False alarms"}
        parts = [f"AUC {metrics['auc']:.3f}"] if "auc" in metrics else []
        parts += (f"{words[x]}: {share(x)}" for x in rates)
        return f"{'. '.join(parts)}. That is from {clips} in all.{gaps}"
    if "mean_average_precision" in metrics:
        mean_ap, f1 = metrics["mean_average_precision"], metrics["f1"]
        return f"Mean average precision {mean_ap:.3f}, and mean F1 {f1:.3f}, on {clips}.{gaps}"
    if len(evidence.recall) < 2:
        return f"Only one label has held-out clips. Its recall is {share('accuracy')}.{gaps}"
    plain = f"always guessing the commonest label gets {metrics['majority_baseline']:.1%}"
    if metrics.get("imbalance", 1) < _UNEQUAL:
        return f"Accuracy {share('accuracy')} on {clips}; {plain}.{gaps}"
    return (
        f"Balanced accuracy {share('balanced_accuracy')}, in which each label counts the same. "
        f"Of all {clips} {metrics['accuracy']:.1%} are right; {plain}.{gaps}"
    )


def with_interval(name: str, share: float | np.floating, count: float) -> dict[str, float]:
    """Wilson's, at 95%. It takes whole counts, so they are rounded outward."""
    clips = round(count)
    hits = round(float(share) * clips, 6)
    low, high = (
        _wilson_low(math.floor(hits), clips),
        1 - _wilson_low(clips - math.ceil(hits), clips),
    )
    return {name: float(share), f"{name}_low": low, f"{name}_high": high}


def _wilson_low(hits: int, count: int) -> float:
    """scipy.stats has it too, but is slow to import, and every retraining would wait for that."""
    spread = Z_95 * math.sqrt(Z_95**2 + 4 * hits * (1 - hits / count))
    return (2 * hits + Z_95**2 - spread) / (2 * (count + Z_95**2)) if hits else 0.0


def _alarms(
    verdicts: Sequence[Verdict], recall: dict[str, float], truths: Counter[str]
) -> dict[str, float]:
    metrics: dict[str, float] = {}
    if NORMAL in recall:
        metrics |= with_interval("false_alarm_rate", 1 - recall[NORMAL], truths[NORMAL])
    if ANOMALY in recall:
        metrics |= with_interval("detection_rate", recall[ANOMALY], truths[ANOMALY])
    if len(recall) == 2:
        # The scores themselves round to 1 long before their ratio stops growing.
        odds = np.diff(np.log(np.maximum([verdict.scores for verdict in verdicts], 1e-300))).ravel()
        faulty = np.array([ANOMALY in verdict.truth for verdict in verdicts])
        normal = np.sort(odds[~faulty])
        beaten = np.searchsorted(normal, odds[faulty]) + normal.searchsorted(odds[faulty], "right")
        metrics["auc"] = float(beaten.mean() / (2 * len(normal)))  # a tie counts half
    return metrics


def _by_label(verdicts: Sequence[Verdict], labels: Sequence[Label]) -> dict[str, float]:
    """The means leave out background, unless it is all there is: it is plentiful, and easy."""
    scores, areas, f1s = np.array([verdict.scores for verdict in verdicts]), [], []
    present = {name for verdict in verdicts for name in verdict.truth}
    counted = present - {label.name for label in labels if label.background} or present
    for label, column in zip(labels, scores.T, strict=True):
        if label.name in counted:
            truth = np.array([label.name in verdict.truth for verdict in verdicts])
            _, precision, recall = precision_and_recall(column, truth)
            areas.append(np.diff(recall, prepend=0) @ precision)
            found = np.array([label.name in verdict.found for verdict in verdicts])
            f1s.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    return {
        "mean_average_precision": float(np.mean(areas)),
        "f1": float(np.mean(f1s)),
        "exact_match": float(np.mean([v.found == set(v.truth) for v in verdicts])),
    }

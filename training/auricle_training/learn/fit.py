"""A head that is fitted to a task's features, with what it made of clips that it had not seen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Tensors
from auricle.task.file import TaskFile
from auricle.task.head import Head, Scored
from auricle.task.manifest import Branch
from auricle_training.disk_rows import DiskRows, chunks
from auricle_training.learn.features import Features
from auricle_training.learn.ridge import Ridge, Standardised, balance
from auricle_training.plan import Plan
from auricle_training.prepare.examples import Indices, Mask
from auricle_training.progress import Progress

RIDGE_GAIN = 10  # from ridge's scores, near 0 and 1, to logits

# From the features' centre and scale to the weight and bias of a head that was trained already.
Trained = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class HeldOut:
    """Windows, as seen by a head that had not learnt their fold."""

    windows: Indices
    logits: Floats  # before any temperature
    distances: Floats

    def only(self, kept: Mask) -> "HeldOut":
        return HeldOut(self.windows[kept], self.logits[kept], self.distances[kept])

    def judged(self, plan: Plan, fold: int | None = None) -> "HeldOut":
        """The served ones that can stand for their clips' labels, in one fold or in all."""
        table = plan.examples.table
        kept = (table.served & table.learnt)[self.windows]
        return self.only(kept if fold is None else kept & (plan.folds(self.windows) == fold))

    def mixed(self, plan: Plan) -> "HeldOut":
        """Those with a negative under them, but for a fold whose head could learn no negatives."""
        homes = np.unique(plan.sides.fold[plan.sides.train & plan.examples.stretches])
        fair = (plan.folds(self.windows)[:, None] != homes).any(1)
        return self.only(plan.examples.table.mixed[self.windows] & fair)

    def by_window(self, plan: Plan, head: Head) -> Iterator[tuple[int, Scored]]:
        """Each with the number of its clip."""
        table = plan.examples.table
        for window, logits, distance in zip(self.windows, self.logits, self.distances, strict=True):
            scores = head.probabilities(logits.astype(np.float64) / head.manifest.temperature)
            yield int(table.clip[window]), Scored(scores, float(distance), table.loudness[window])

    def by_clip(self, plan: Plan, head: Head) -> dict[int, Scored]:
        """From the served windows."""
        heard, served = defaultdict(list), self.only(plan.examples.table.served[self.windows])
        for clip, scored in served.by_window(plan, head):
            heard[clip].append(scored)
        return {clip: x for clip, windows in heard.items() if (x := head.combine(windows))}


@dataclass(frozen=True)
class Fit:
    branches: Sequence[Branch]
    learned: Sequence[Tensors]
    head: Tensors
    held_out: HeldOut  # the served windows, and those with a negative under them
    fields: dict[str, Any] = field(default_factory=dict)  # of the manifest
    recipe: dict[str, Any] = field(default_factory=dict)
    curves: Sequence[dict[str, float]] = ()
    # By fold, `learned` and `head` as they were without it.
    without: dict[int, tuple[Sequence[Tensors], Tensors]] = field(default_factory=dict)

    def lacking(self, fold: int) -> "Fit":
        """As it was without the fold, if it was ever fitted so."""
        learned, head = self.without.get(fold, (self.learned, self.head))
        return replace(self, learned=learned, head=head)

    def file(self, plan: Plan, **fields: Any) -> TaskFile:
        head = {x: t.astype(np.float16 if t.ndim > 1 else np.float32) for x, t in self.head.items()}
        return TaskFile.of(plan.manifest(self.branches, **self.fields | fields), self.learned, head)


@dataclass(frozen=True)
class Run:
    """What every step of learning works with."""

    plan: Plan
    features: Features
    scratch: Path
    progress: Progress

    def rows(
        self, branch: Branch, learned: Tensors, windows: Indices, *, int8: bool = False
    ) -> DiskRows:
        """These windows' features, in their order."""
        backbone = self.plan.backbones[branch.graph.backbone]
        rows = DiskRows(self.scratch, backbone.features(branch.graph))
        hashed = self.plan.examples.hashed(windows)
        found = self.features.of_hashed(branch, learned, hashed, int8=int8)
        for features in self.progress.track(found, f"Running {backbone.name}", len(windows)):
            rows.extend(features[None])
        return rows


def fit_classifier(
    run: Run,
    branches: Sequence[Branch],
    learned: Sequence[Tensors],
    folds: Sequence[int],
    trained: Trained | None = None,
) -> Fit:
    """A head from every clip outside the test set, and one without each of `folds` to check it."""
    plan, table = run.plan, run.plan.examples.table
    windows = np.flatnonzero(plan.sides.train[table.clip])
    learnt, fold = np.flatnonzero(table.learnt[windows]), plan.folds(windows)
    pairs = zip(branches, learned, strict=True)
    z = Standardised([run.rows(branch, tensors, windows) for branch, tensors in pairs], learnt)
    targets = plan.targets(windows[learnt])
    crops = (np.searchsorted(windows, each) for each in plan.examples.crops(windows))
    ridge = Ridge(z.blind_to(*crops), learnt, targets, balance(targets))

    def head(kept: Mask) -> tuple[Floats, Floats, Floats]:
        if trained:
            weight, bias = trained(z.centre, z.scale)
        else:
            weight, bias = ridge.fit(kept)
            weight, bias = RIDGE_GAIN * weight, RIDGE_GAIN * (bias - 0.5)
        return weight, bias, _unit(z.summed(learnt[kept], targets[kept]))

    checked = (table.served | table.mixed)[windows] & plan.sides.checkable[table.clip[windows]]
    checked &= np.isin(fold, folds)
    logits = np.zeros((len(windows), len(plan.labels)), np.float32)
    distances = np.zeros(len(windows), np.float32)
    names = "head.centre", "head.scale", "head.weight", "head.bias", "head.examples"
    without: dict[int, tuple[Sequence[Tensors], Tensors]] = {}
    for number in np.unique(fold[checked]):
        weight, bias, examples = head(fold[learnt] != number)
        parts = z.centre, z.scale, weight, bias, examples
        without[number] = learned, dict(zip(names, parts, strict=True))
        rows = np.flatnonzero(checked & (fold == number))
        for at in (rows[part] for part in chunks(rows)):
            unseen = z[at]
            logits[at] = unseen @ weight.T + bias
            distances[at] = 1 - (_unit(unseen) @ examples.T).max(1)
    tensors = z.centre, z.scale, *head(np.ones(len(learnt), np.bool_))
    held_out = HeldOut(windows, logits, distances).only(checked)
    # No cosine distance is over 2, so until calibration all audio is familiar.
    return Fit(
        branches,
        learned,
        dict(zip(names, tensors, strict=True)),
        held_out,
        {"max_distance": 2},
        without=without,
    )


def _unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    return np.asarray(rows / lengths, np.float32)

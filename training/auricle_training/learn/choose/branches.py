"""Chooses a task's branches by grouped cross-validation: the cheapest that are as good as any."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit, log_softmax

from auricle.audio.front_end import Floats
from auricle.task.manifest import Branch
from auricle_training.learn.calibrate import fit_sigmoids, fit_temperature
from auricle_training.learn.fit import RIDGE_GAIN, Fit, Run
from auricle_training.learn.ridge import Standardised, balance, dual
from auricle_training.plan import Plan

_WINDOWS = 2000  # more than this changes no choice
_MIN_WINDOWS = 10
_ENOUGH = 0.01  # a loss that nothing could improve on by enough to matter
_MARGIN = 0.05  # of the best loss
_ACCURACY_NOISE = 0.01
_JOINED_DEPTH = 5
_NEURON_WINDOWS = 10_000  # with more, a fit to so many features would take too much memory


@dataclass(frozen=True)
class Quality:
    """Every label counts the same in both."""

    accuracy: float
    loss: float  # once calibrated. It tells rivals apart on far fewer clips than accuracy does

    @classmethod
    def of(cls, logits: Floats, targets: Floats, *, exclusive: bool) -> "Quality":
        weights = (targets / np.maximum(targets.sum(0), 1)).max(1)
        if exclusive:
            losses = -targets * log_softmax(logits / fit_temperature(logits, targets), axis=1)
            right = targets[np.arange(len(targets)), logits.argmax(1)]
        else:
            temperature, shifts = fit_sigmoids(logits, targets)
            signed = (logits + shifts) / temperature * (2 * targets - 1)
            losses, right = -log_expit(signed), (signed > 0).all(1).astype(np.float32)
        return cls(*(float(np.average(x, weights=weights)) for x in (right, losses.sum(1))))

    @classmethod
    def held_out(cls, plan: Plan, fit: Fit, fold: int | None = None) -> "Quality":
        kept = fit.held_out.judged(plan, fold)
        return cls.of(kept.logits, plan.targets(kept.windows), exclusive=plan.exclusive)

    def beats(self, other: "Quality") -> bool:
        """The loss decides, unless accuracy falls by over a point."""
        return self.accuracy >= other.accuracy - _ACCURACY_NOISE and not other.as_good_as(self)

    def as_good_as(self, other: "Quality") -> bool:
        return self.loss <= other.loss * (1 + _MARGIN) + _ENOUGH


def choose_branches(run: Run) -> list[Branch]:
    plan, table = run.plan, run.plan.examples.table
    many = len(plan.examples.learnt(plan.sides.train)) > _NEURON_WINDOWS
    if plan.earlier or len(plan.branches) == 1:
        return list(map(_without_neurons, plan.branches)) if many else plan.branches
    vit, whisper = plan.branches
    served = plan.examples.served(plan.sides.train)
    windows = plan.examples.sample(served[table.learnt[served]], _WINDOWS)
    checked, folds = plan.sides.checkable[table.clip[windows]], plan.folds(windows)
    targets, rows = plan.targets(windows), np.arange(len(windows))
    if checked.sum() < _MIN_WINDOWS or targets[checked].any(0).sum() < 2:
        return [whisper]  # the best on most tasks

    whole, parts = plan.examples.crops(windows)
    heard, crops = np.r_[windows, parts], len(windows) + np.arange(len(parts))

    def kernel_of(features: Floats) -> Floats:
        z = Standardised([features], rows)
        return z.blind_to(np.searchsorted(windows, whole), crops).kernel(rows)

    def candidates() -> Iterator[tuple[list[Branch], Floats]]:
        """From the cheapest, each with its kernel."""
        assert whisper.profile
        blocks = whisper.profile.pooled_blocks
        early = replace(whisper.profile, pooled_blocks=blocks[: len(blocks) // 2])
        shallow = whisper.model_copy(update={"profile": early})
        features = run.rows(whisper, {}, heard)[range(len(heard))]
        # The early blocks' features are the first of all the blocks'.
        width = features.shape[1] // len(blocks) * len(early.pooled_blocks)
        yield [shallow], (sounds := kernel_of(features[:, :width]))
        yield [whisper], kernel_of(features)
        yield [vit], (textures := kernel_of(run.rows(vit, {}, heard)[range(len(heard))]))
        yield [vit, shallow], (sounds + textures) / 2

    tried, weights = [], balance(targets)
    for branches, kernel in candidates():
        logits = np.zeros_like(targets)
        for held in (folds == number for number in np.unique(folds[checked])):
            shares = dual(kernel, targets, weights, ~held)
            logits[held] = RIDGE_GAIN * ((kernel[np.ix_(held, ~held)] + 1) @ shares - 0.5)
        quality = Quality.of(logits[checked], targets[checked], exclusive=plan.exclusive)
        run.progress.say(
            f"  {name_of(branches)}: balanced accuracy {quality.accuracy:.1%}, loss "
            f"{quality.loss:.3f}"
        )
        tried.append((branches, quality))
        if quality.loss <= _ENOUGH:
            break
    best = min((quality for _, quality in tried), key=lambda quality: quality.loss)
    chosen = next(branches for branches, quality in tried if quality.as_good_as(best))
    return chosen if many or len(chosen) == 1 else list(map(_with_neurons, chosen))


def _with_neurons(branch: Branch) -> Branch:
    """A task that needs both backbones is hard, and gains more from these than from late blocks."""
    assert branch.profile
    blocks = tuple(x for x in branch.profile.pooled_blocks if x <= _JOINED_DEPTH)
    profile = replace(branch.profile, pooling="neurons", pooled_blocks=blocks)
    return branch.model_copy(update={"profile": profile})


def _without_neurons(branch: Branch) -> Branch:
    """An adapter does not depend on the pooling, so an earlier task's still fits."""
    if not branch.profile or branch.profile.pooling != "neurons":
        return branch
    return branch.model_copy(update={"profile": replace(branch.profile, pooling="statistics")})


def name_of(branches: list[Branch]) -> str:
    return " and ".join(
        f"{x.backbone.name} ({x.profile.depth} blocks)" if x.backbone and x.profile else "SLS"
        for x in branches
    )

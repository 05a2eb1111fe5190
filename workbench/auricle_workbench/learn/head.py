"""One label's linear head, fitted by the trainer's ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auricle.audio.front_end import Floats
from auricle_training.learn.calibrate import fit_sigmoids
from auricle_training.learn.fit import RIDGE_GAIN
from auricle_training.learn.ridge import Ridge, Standardised, balance
from auricle_training.prepare.examples import Indices, Mask
from auricle_training.prepare.split import FOLDS

ENOUGH_TO_CALIBRATE = 3  # examples

_UNLABELLED_WEIGHT = 0.5
_NEAREST = 0.25  # of the unlabelled windows, which are left out until a head can judge them
_SUSPECT = 0.5  # of the examples' usual score: an unlabelled window over it may be one too


class Line(NamedTuple):
    """Rows -> logits."""

    weight: Floats
    bias: float
    floor: float = 0  # the logit of a typical no

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.weight + np.float32(self.bias)


@dataclass(frozen=True)
class Targets:
    """For each window that is learnt from."""

    yes: Mask
    decided: Mask  # the others are unlabelled
    folds: Indices
    examples: int

    @classmethod
    def of(cls, yes: Sequence[int], no: Sequence[int], unlabelled: int) -> Targets:
        """From the number of windows that each decision has."""
        sizes = [*yes, *no, *[1] * unlabelled]
        decision = np.repeat(np.arange(len(sizes)), sizes)
        return cls(decision < len(yes), decision < len(yes) + len(no), decision % FOLDS, len(yes))


class Fitted:
    """An unlabelled window is taken for a no, unless it seems to hold the label."""

    def __init__(self, rows: Floats, targets: Targets) -> None:
        numbers, wanted = np.arange(len(rows)), targets.yes[:, None].astype(np.float32)
        weights = balance(np.hstack([wanted, 1 - wanted]))
        weights[~targets.decided] *= _UNLABELLED_WEIGHT
        self._rows, self._targets, self._z = rows, targets, Standardised([rows], numbers)
        self._ridge = Ridge(self._z, numbers, wanted, weights)
        self._slope, self._offset = float(RIDGE_GAIN), -RIDGE_GAIN / 2
        self._without: list[Line] = []
        z = self._z[numbers]
        nearness = z @ z[targets.yes].mean(0) / np.maximum(np.linalg.norm(z, axis=1), 1e-6)
        others = nearness[~targets.yes] if not targets.yes.all() else nearness
        kept = targets.decided | (nearness <= np.quantile(others, 1 - _NEAREST))
        if targets.examples >= ENOUGH_TO_CALIBRATE:
            held_out = self._cross_validate(kept)
            kept = targets.decided | (held_out < _SUSPECT * np.median(held_out[targets.yes]))
            logits = RIDGE_GAIN * (self._cross_validate(kept)[kept, None] - 0.5)
            temperature, (shift,) = fit_sigmoids(logits, wanted[kept])
            self._slope /= temperature
            self._offset = (self._offset + float(shift)) / temperature
        self.line = self._calibrated(self._fit(kept))

    def without(self, fold: int) -> Line:
        """As it would be without a fold's decisions, if there are enough to spare them."""
        return self._calibrated(self._without[fold]) if self._without else self.line

    def _cross_validate(self, kept: Mask) -> Floats:
        folds = self._targets.folds
        self._without = [self._fit(kept & (folds != fold)) for fold in range(FOLDS)]
        return np.choose(folds, [line(self._rows) for line in self._without])

    def _fit(self, kept: Mask) -> Line:
        (weight,), (bias,) = self._ridge.fit(kept)
        weight = weight * self._z.scale
        return Line(weight, float(bias - weight @ self._z.centre))

    def _calibrated(self, line: Line) -> Line:
        slope, offset = self._slope, self._offset
        return Line(line.weight * np.float32(slope), line.bias * slope + offset, offset)

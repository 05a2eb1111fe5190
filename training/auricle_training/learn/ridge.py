"""Ridge regression on the joined features of some branches, with rows that stay on disk."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
from scipy import linalg

from auricle.audio.front_end import Floats
from auricle_training.disk_rows import DiskRows, chunks
from auricle_training.prepare.examples import Indices, Mask

PENALTY = 0.1  # for rows of unit length
_VARIANCE_FLOOR = 0.01  # or the rounding in a neuron that sleeps would count as much as any feature
_IGNORED = 4  # directions


def moments(features: DiskRows | Floats, rows: Indices, floor: float = 0) -> tuple[Floats, Floats]:
    """The centre and scale that standardise these rows. `floor` is a share of the mean variance."""
    total = sum(features[rows[at]].sum(0, np.float64) for at in chunks(rows))
    centre = np.asarray(total / len(rows), np.float32)
    centred = (features[rows[at]] - centre for at in chunks(rows))
    squares = sum(np.einsum("rf,rf->f", x, x) for x in centred)
    variance = (squares + floor * np.mean(squares)) / len(rows)
    return centre, (1 / np.sqrt(variance + 1e-5)).astype(np.float32)


class Standardised:
    """Each branch's features count the same in all, however many it has."""

    def __init__(self, branches: Sequence[DiskRows | Floats], rows: Indices) -> None:
        self._branches = branches
        centres, scales = zip(*(moments(x, rows, _VARIANCE_FLOOR) for x in branches), strict=True)
        self.centre = np.concatenate(centres)
        share = len(self.centre) / len(branches)
        self.scale = np.concatenate([x * np.float32((share / len(x)) ** 0.5) for x in scales])
        self._ignored: Floats = np.empty((0, len(self.centre)), np.float32)

    def __getitem__(self, rows: Indices) -> Floats:
        first, *others = (branch[rows] for branch in self._branches)  # each is a copy
        z = np.hstack([first, *others]) if others else first
        z -= self.centre
        z *= self.scale
        if len(self._ignored):
            z -= z @ self._ignored.T @ self._ignored
        return z

    def blind_to(self, ones: Indices, others: Indices) -> "Standardised":
        """Without the main directions in which these pairs of rows differ.

        A ridge weight is a sum of rows, so it ignores them too, in features that still have them.
        """
        blind = copy(self)
        if len(ones):
            blind._ignored = np.linalg.svd(self[ones] - self[others], False)[2][:_IGNORED]
        return blind

    def summed(self, rows: Indices, weights: Floats) -> Floats:
        """[columns of `weights`, features]."""
        return np.sum([weights[at].T @ self[rows[at]] for at in chunks(rows)], 0)

    def kernel(self, rows: Indices) -> Floats:
        """The mean product of each two rows' features."""
        kernel = np.empty((len(rows), len(rows)), np.float32)
        for across in chunks(rows):
            z = self[rows[across]]
            kernel[across, across] = z @ z.T
            for down in chunks(rows[: across.start]):
                kernel[across, down] = z @ self[rows[down]].T
                kernel[down, across] = kernel[across, down].T
        kernel /= len(self.centre)
        return kernel


class Ridge:
    """Fits any subset of its rows. It works over rows or over features, whichever are fewer."""

    def __init__(self, z: Standardised, rows: Indices, targets: Floats, weights: Floats) -> None:
        self._z, self._rows, self._targets, self._weights = z, rows, targets, weights
        self._width = len(z.centre)

    def fit(self, kept: Mask) -> tuple[Floats, Floats]:
        """The weight [labels, features] and the bias that map standardised rows to targets."""
        if len(self._rows) <= self._width:
            shares = dual(self._kernel, self._targets, self._weights, kept)
            return self._z.summed(self._rows[kept], shares) / np.float32(self._width), shares.sum(0)
        gram, moment = (x.copy("F") for x in self._all)
        self._add(gram, moment, ~kept, -1)
        gram[np.diag_indices_from(gram)] += PENALTY
        solution = _solve(gram, moment)
        return solution[:-1].T / np.float32(self._width**0.5), solution[-1]

    @cached_property
    def _kernel(self) -> Floats:
        return self._z.kernel(self._rows)

    @cached_property
    def _all(self) -> tuple[Floats, Floats]:
        """The two sides of the normal equations. The last feature is the bias's constant."""
        gram = np.zeros((self._width + 1,) * 2, np.float32, "F")
        moment = np.zeros((self._width + 1, self._targets.shape[1]), np.float32)
        self._add(gram, moment, np.ones(len(self._rows), np.bool_), 1)
        return gram, moment

    def _add(self, gram: Floats, moment: Floats, chosen: Mask, sign: int) -> None:
        """In place, as `gram` can take gigabytes. Only its upper triangle is kept."""
        numbers = np.flatnonzero(chosen)
        for at in (numbers[part] for part in chunks(numbers)):
            root = np.sqrt(self._weights[at, None])
            z = np.hstack([self._z[self._rows[at]] * (root / np.float32(self._width**0.5)), root])
            linalg.blas.ssyrk(sign, z.T, beta=1, c=gram, overwrite_c=True)
            moment += sign * (z.T @ (self._targets[at] * root))


def dual(kernel: Floats, targets: Floats, weights: Floats, kept: Mask) -> Floats:
    """Each kept row's share in the fit. A row's prediction is (its kernel + 1) times these."""
    system = kernel[np.ix_(kept, kept)]
    system += 1  # the bias's constant
    system[np.diag_indices_from(system)] += PENALTY / weights[kept]
    return _solve(system.T, targets[kept])


def balance(targets: Floats) -> Floats:
    """A weight for each row, with a mean of 1: the inverse root of its rarest label's count."""
    weights = (targets / np.sqrt(np.maximum(targets.sum(0), 1))).max(1)
    return np.asarray(weights / weights.mean(), np.float32)


def _solve(system: Floats, right: Floats) -> Floats:
    """It reads the upper triangle, and overwrites a `system` that is in Fortran's order."""
    factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right)

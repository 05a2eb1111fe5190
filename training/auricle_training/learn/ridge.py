"""Ridge regression: the linear method."""

import numpy as np
from scipy import linalg

from auricle.audio.front_end import Floats
from auricle_training.prepare.disk_rows import DiskRows, chunks
from auricle_training.prepare.probe import PENALTY


def moments(features: DiskRows | Floats) -> tuple[Floats, Floats]:
    """The centre and scale that standardise the features."""
    total = np.sum([part.sum(0, np.float64) for _, part in chunks(features)], 0)
    centre = (total / len(features)).astype(np.float32)
    variance = sum(np.square(part - centre).sum(0) for _, part in chunks(features)) / len(features)
    return centre, (1 / np.sqrt(variance + 1e-5)).astype(np.float32)


def fit(
    features: DiskRows | Floats, centre: Floats, scale: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The weight [labels, F] and the bias that map standardised features to the targets."""
    width = len(centre)
    gram = np.zeros((width, width), np.float32)
    moment = np.zeros((width, targets.shape[1]), np.float32)
    mean_target = weights @ targets / weights.sum()
    mean = (
        sum(weights[at] @ (part - centre) for at, part in chunks(features)) * scale / weights.sum()
    )
    for at, part in chunks(features):
        root = np.sqrt(weights[at, None])
        z = ((part - centre) * scale - mean) * root
        gram += z.T @ z
        moment += z.T @ ((targets[at] - mean_target) * root)
    gram[np.diag_indices(width)] += PENALTY * width
    weight = linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True), moment).T
    return weight, mean_target - weight @ mean

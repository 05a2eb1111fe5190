"""Ridge regression: the linear method, and the quick probe behind a recipe's choices."""

import numpy as np
from scipy import linalg

from auricle.audio.front_end import Floats

_PENALTY = 0.3  # for each standardised feature
_CHUNK = 1024


def moments(features: Floats) -> tuple[Floats, Floats]:
    """The centre and scale that standardise the features."""
    centre = features.mean(0, np.float64).astype(np.float32)
    parts = (features[i : i + _CHUNK] for i in range(0, len(features), _CHUNK))
    variance = sum(np.square(part - centre).sum(0) for part in parts) / len(features)
    return centre, (1 / np.sqrt(variance + 1e-5)).astype(np.float32)


def fit(
    features: Floats, centre: Floats, scale: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The weight [labels, F] and the bias that map standardised features to the targets."""
    width = features.shape[1]
    gram = np.zeros((width, width), np.float32)
    moment = np.zeros((width, targets.shape[1]), np.float32)
    mean_target = weights @ targets / weights.sum()
    mean = (weights @ features / weights.sum() - centre) * scale
    for start in range(0, len(features), _CHUNK):
        at = slice(start, start + _CHUNK)
        root = np.sqrt(weights[at, None])
        z = ((features[at] - centre) * scale - mean) * root
        gram += z.T @ z
        moment += z.T @ ((targets[at] - mean_target) * root)
    gram[np.diag_indices(width)] += _PENALTY * width
    weight = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), moment).T
    return weight, mean_target - weight @ mean


def leave_one_out(features: np.ndarray, labels: np.ndarray) -> float:
    """The accuracy on each of a few hundred rows when fitted to the others, in closed form."""
    z = (features - features.mean(0, np.float64)) / (features.std(0) + 1e-3)
    targets = np.eye(labels.max() + 1)[labels]
    inverse = np.linalg.inv(z @ z.T / z.shape[1] + 1 + _PENALTY * np.eye(len(z)))
    predicted = targets - inverse @ targets / inverse.diagonal()[:, None]
    return float((predicted.argmax(1) == labels).mean())

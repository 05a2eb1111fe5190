"""Sets what a score means, and what counts as familiar audio, from held-out clips."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax

from auricle.audio.front_end import Floats
from auricle_training.prepare.disk_rows import DiskRows, chunks

_USUAL = 0.95  # the share of ordinary audio that should be within a limit


def fit_temperature(logits: Floats, targets: Floats, *, exclusive: bool) -> float:
    """The one that makes the true labels likeliest."""
    if not len(logits):
        return 1
    # Platt's prior: n right answers out of n are not evidence of certainty.
    doubt = 1 / (len(logits) + 2)
    soft = targets * (1 - doubt) + (1 - targets) * doubt / max(targets.shape[1] - 1, 1)

    def loss(log_temperature: float) -> float:
        z = logits.astype(np.float64) / math.exp(log_temperature)
        if exclusive:
            return float(-(soft * log_softmax(z, axis=1)).sum())
        return float(-(soft * log_expit(z) + (1 - soft) * log_expit(-z)).sum())

    return round(math.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x), 4)


def class_directions(features: DiskRows, centre: Floats, scale: Floats, targets: Floats) -> Floats:
    """Each label's mean standardised features, at unit length."""
    total = sum(targets[at].T @ (part - centre) for at, part in chunks(features))
    directions: Floats = total * scale
    return directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)


def usual_limit(values: Sequence[float]) -> float:
    """The conformal quantile: a new clip like these exceeds it about one time in twenty."""
    rank = min(math.ceil(_USUAL * (len(values) + 1)), len(values))
    return sorted(values)[rank - 1]

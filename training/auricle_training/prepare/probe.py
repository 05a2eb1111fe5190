"""A quick ridge probe, behind the choices of band and augmentation."""

import numpy as np

_PENALTY = 0.3  # for each standardised feature


def leave_one_out(features: np.ndarray, labels: np.ndarray) -> float:
    """The accuracy on each of a few hundred rows when fitted to the others, in closed form."""
    z = (features - features.mean(0, np.float64)) / (features.std(0) + 1e-3)
    targets = np.eye(labels.max() + 1)[labels]
    inverse = np.linalg.inv(z @ z.T / z.shape[1] + 1 + _PENALTY * np.eye(len(z)))
    predicted = targets - inverse @ targets / inverse.diagonal()[:, None]
    return float((predicted.argmax(1) == labels).mean())

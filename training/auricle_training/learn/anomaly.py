"""The anomaly method: a window's Mahalanobis distance from normal audio."""

import numpy as np

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Tensors
from auricle.errors import BadData
from auricle.task.outputs import mahalanobis
from auricle_training.learn.calibrate import usual_limit
from auricle_training.learn.ridge import moments
from auricle_training.prepare.examples import Indices

TEMPERATURE = 0.1  # a distance 25% over the limit scores 0.9
MAX_WINDOWS = 4000  # more normal audio than this is sampled
_AXES = 256
_SHRINKAGE = 0.3  # of the mean variance along the axes
_FOLDS = 5
_ROUNDING = 0.02  # how far int8 can move a feature, as a root mean square


def fit_anomaly(features: Floats, groups: Indices) -> tuple[Tensors, float]:
    """The head's tensors, and a limit on distance from windows that each fit had not seen."""
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    if len(set(folds)) < 3:
        raise BadData(
            "An anomaly task sets its threshold on held-out recordings, so it needs at least "
            f"three different normal ones, and there are {len(set(folds))}. Add more."
        )
    distances = []
    for fold in set(folds):
        centre, scale, axes = _fit(features[folds != fold])
        distances += [mahalanobis(z, axes) for z in (features[folds == fold] - centre) * scale]
    centre, scale, axes = _fit(features)
    # A steady machine can vary less than two servers' arithmetic does, which is no anomaly.
    limit = np.hypot(usual_limit(distances), _ROUNDING * np.sqrt(np.square(scale).mean()))
    return {"head.centre": centre, "head.scale": scale, "head.axes": axes}, float(limit)


def _fit(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Each axis is scaled by how much of a step along it is normal."""
    centre, scale = moments(features)
    _, lengths, axes = np.linalg.svd((features - centre) * scale, full_matrices=False)
    variances = np.square(lengths)
    shares = variances / (variances + _SHRINKAGE * variances.mean() + 1e-12)
    return centre, scale, (axes * np.sqrt(shares)[:, None])[:_AXES]

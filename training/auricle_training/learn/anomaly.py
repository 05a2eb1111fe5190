"""The anomaly method: a window's Mahalanobis distance from normal audio."""

import numpy as np
from scipy.special import ndtri

from auricle.audio.front_end import Floats
from auricle.errors import BadData
from auricle.task.outputs import mahalanobis
from auricle_training.learn.calibrate import usual_limit
from auricle_training.learn.fit import Fit, HeldOut, Run
from auricle_training.learn.ridge import moments

TEMPERATURE = 0.1  # a distance 25% over the limit scores 0.9
MAX_WINDOWS = 4000  # more normal audio than this is sampled
_AXES = 256
_SHRINKAGE = 0.3  # of the mean variance along the axes
_ROUNDING = 0.02  # how far arithmetic can move a feature, as a root mean square
_TAIL = 0.1  # the share of the held-out distances that shows how far they reach
# For a normal spread of 1, the limit of n windows grows by at most this for each unit of √ln(20 n).
_GROWTH = 1.65


def fit_anomaly(run: Run) -> Fit:
    plan, table = run.plan, run.plan.examples.table
    windows = plan.examples.learnt(plan.sides.train)
    fitted = np.isin(windows, plan.examples.sample(windows, MAX_WINDOWS))
    folds = plan.folds(windows)
    if len(set(folds)) < 3:
        raise BadData(
            "An anomaly task sets its threshold on held-out recordings, so it needs at least "
            f"three different normal ones, and there are {len(set(folds))}. Add more."
        )
    rows = [run.rows(x, t, windows) for x, t in zip(plan.branches, plan.learned, strict=True)]

    def features(chosen: np.ndarray) -> Floats:
        return np.hstack([each[chosen] for each in rows])

    distances = np.zeros(len(windows), np.float32)
    for number in set(folds):
        centre, scale, axes = _fit(features(np.flatnonzero(fitted & (folds != number))))
        for row in np.flatnonzero(folds == number):
            distances[row] = mahalanobis((features(np.array([row]))[0] - centre) * scale, axes)
    centre, scale, axes = _fit(features(np.flatnonzero(fitted)))
    # A steady machine can vary less than two servers' arithmetic does, which is no anomaly.
    limit = np.hypot(usual_limit(distances.tolist()), _ROUNDING * np.sqrt(np.square(scale).mean()))
    fields = {
        "temperature": TEMPERATURE,
        "max_distance": float(limit),
        "distance_growth": _GROWTH * tail_spread(distances),
    }
    logits = np.c_[np.zeros_like(distances), np.log(np.maximum(distances, 1e-12) / limit)]
    held_out = HeldOut(windows, logits, distances).only(table.served[windows])
    head = {"head.centre": centre, "head.scale": scale, "head.axes": axes}
    return Fit(plan.branches, plan.learned, head, held_out, fields)


def tail_spread(distances: Floats) -> float:
    """Their deviation, or that of the narrowest normal curve that covers their upper tail."""
    count = len(distances)
    ranks = np.arange(int((1 - _TAIL) * count), count)
    reach = (np.sort(distances)[ranks] - distances.mean()) / ndtri((ranks + 0.5) / count)
    return float(max(distances.std(), reach.max()))


def _fit(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Each axis is scaled by how much of a step along it is normal."""
    centre, scale = moments(features, np.arange(len(features)))
    _, lengths, axes = np.linalg.svd((features - centre) * scale, full_matrices=False)
    variances = np.square(lengths)
    shares = variances / (variances + _SHRINKAGE * variances.mean() + 1e-12)
    return centre, scale, (axes * np.sqrt(shares)[:, None])[:_AXES]

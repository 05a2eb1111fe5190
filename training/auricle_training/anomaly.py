"""The anomaly method: a window is as odd as it is far from the nearest normal one."""

import numpy as np
from scipy.spatial.distance import cdist

from auricle.audio.front_end import Floats
from auricle.errors import BadData
from auricle.store.task_file import Tensors
from auricle_training.calibrate import familiar_limit
from auricle_training.examples import Indices
from auricle_training.ridge import moments

TEMPERATURE = 0.1  # a distance 25% over the limit scores 0.9
MAX_WINDOWS = 2000  # more normal audio than this is sampled
_EXAMPLES = 256
_FOLDS = 5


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
        centre, scale, examples = _fit(features[folds != fold])
        gaps = cdist((features[folds == fold] - centre) * scale, examples)
        distances += list(gaps.min(1) / np.sqrt(features.shape[1]))
    centre, scale, examples = _fit(features)
    tensors = {"head.centre": centre, "head.scale": scale, "head.examples": examples}
    return tensors, float(familiar_limit(distances))


def _fit(features: Floats) -> tuple[Floats, Floats, Floats]:
    centre, scale = moments(features)
    z = (features - centre) * scale
    # Keep the windows that cover the rest best: each is the farthest from those before it.
    lengths = np.einsum("nf,nf->n", z, z)
    kept, gaps = [int(lengths.argmin())], np.full(len(z), np.inf)
    while len(kept) < min(_EXAMPLES, len(z)):
        gaps = np.minimum(gaps, lengths + lengths[kept[-1]] - 2 * z @ z[kept[-1]])
        kept.append(int(gaps.argmax()))
    return centre, scale, z[kept]

"""Folds the SLS network's batch norms into the convolutions before them.

A compiler does this for constant weights. These are inputs, so it is done as a task loads.
"""

import numpy as np

from auricle.audio.front_end import Floats
from auricle.task.file import Tensors

_EPSILON = 1e-5  # PyTorch's


def fold_norms(network: Tensors) -> dict[str, Floats]:
    tensors = {name: tensor.astype(np.float32) for name, tensor in network.items()}
    for layer in [x.removesuffix(".conv.weight") for x in network if x.endswith(".conv.weight")]:
        weight, bias, mean, variance = (
            tensors.pop(f"{layer}.norm.{part}")
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        with np.errstate(all="ignore"):  # the self-check refuses what comes out as NaN
            gain = weight / np.sqrt(variance + _EPSILON)
            tensors[f"{layer}.conv.weight"] *= gain[:, None, None, None]
            tensors[f"{layer}.conv.bias"] = bias - mean * gain
    return tensors

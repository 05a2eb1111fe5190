"""The SLS network. It has no frozen weights: all of them are in each task's file."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.presets import fast_front_end
from auricle.backbones.backbone import Backbone, Graph, Shapes
from auricle.errors import BadTaskFile
from auricle.model.profile import Purpose
from auricle.model.sls_shapes import FEATURES, sls_shapes

if TYPE_CHECKING:
    from torch import Tensor, nn

_SIDE = 56  # the stem makes this 14 tokens: two whole windows
_MIN_SIDE = 33  # mels or frames; the last stage then has 2 x 2 tokens
_MAX_CELLS = 2**16  # mels x frames
_MAX_HOP = 2**14  # a frame is two hops, and the longest FFT is 2**15
_EPSILON = 1e-5  # of PyTorch's batch norm


class Sls(Backbone):
    name = digest = "sls"
    tiny = True  # bf16 saves a tenth of its time, and more threads no more than that

    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd:
        """Small, as the network learns from nothing. Windows over 2 s get more frames."""
        frames = _SIDE * (1 if window_s <= 2 else 2)
        while rate * window_s / frames > _MAX_HOP:
            frames *= 2
        return fast_front_end(rate, window_s, frames).model_copy(update={"mels": _SIDE})

    def profile(self, purpose: Purpose = "fast") -> None:
        return None

    def check(self, graph: Graph) -> None:
        if min(graph.mels, graph.frames) < _MIN_SIDE or graph.mels * graph.frames > _MAX_CELLS:
            raise BadTaskFile(
                f"A standalone task's mels and frames must be {_MIN_SIDE} or more, and their "
                f"product at most {_MAX_CELLS}. Train it again."
            )

    def features(self, graph: Graph) -> int:
        return FEATURES

    def learned_shapes(self, graph: Graph) -> Shapes:
        return {f"sls.{name}": shape for name, shape in sls_shapes().items()}

    def inputs(self, graph: Graph, learned: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        return list(_fold_norms({name: learned[f"sls.{name}"] for name in sls_shapes()}).values())

    def load(self) -> "nn.Module":
        from torch import nn

        from auricle.model.sls import SlsNet

        network = SlsNet(in_chans=1, num_classes=0).eval().requires_grad_(False)
        for name, layer in list(network.named_modules()):
            if isinstance(layer, nn.BatchNorm2d):
                network.set_submodule(name, nn.Identity())
        return network

    def run(
        self,
        network: "nn.Module",
        graph: Graph,
        spectrograms: "Tensor",
        inputs: Sequence["Tensor"],
    ) -> "Tensor":
        from torch.func import functional_call

        names = _fold_norms({name: np.ones(shape) for name, shape in sls_shapes().items()})
        weights = dict(zip(names, inputs, strict=True))
        return functional_call(network, weights, spectrograms[:, None])


def _fold_norms(network: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
    """Folds each batch norm into its convolution, as a compiler would if they were constants."""
    tensors = {name: tensor.astype(np.float32) for name, tensor in network.items()}
    for layer in [x.removesuffix(".conv.weight") for x in network if x.endswith(".conv.weight")]:
        weight, bias, mean, variance = (
            tensors.pop(f"{layer}.norm.{part}")
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        with np.errstate(all="ignore"):  # the self-check refuses what comes out as NaN
            gain = (weight / np.sqrt(variance + _EPSILON)).astype(np.float32)
            tensors[f"{layer}.conv.weight"] *= gain[:, None, None, None]
            tensors[f"{layer}.conv.bias"] = bias - mean * gain
    return tensors

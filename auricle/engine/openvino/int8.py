"""Puts the backbone's linear layers in int8, from outside, with one set of scales for all adapters.

A scales file gives each input channel of each layer a range and a mean. A channel's 256 steps span
its own range, and the layer's weights and bias absorb the step and the offset.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_UNIT = 1 / 16  # any scale but 1, which OpenVINO would drop along with the int8 kernel
# Scales are measured with few adapters or none. Another wakes neurons that slept there, to several
# times their range, and clipping them shifts every window's features the same way.
_ADAPTER_ROOM, _ADAPTER_ROOM_AFTER_GELU = 1.5, 4


class Int8Linear(nn.Module):
    gain: Tensor
    shift: Tensor
    weight: Tensor
    weight_step: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear, low: Tensor, high: Tensor, mean: Tensor) -> None:
        super().__init__()
        gain = 255 * _UNIT / (high - low)
        # Most of what a GELU gives is 0. Between two steps, it would always round the same way.
        low = (low * gain / _UNIT).round() * _UNIT / gain
        weight = linear.weight / gain
        weight_step = weight.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
        rounded = (weight / weight_step).round()
        # The bias takes up the rounding error that the mean input would meet.
        bias = linear(mean) - (rounded * weight_step) @ ((mean - low) * gain)
        self.register_buffer("gain", gain)
        self.register_buffer("shift", -low * gain)
        self.register_buffer("weight", rounded.to(torch.int8))
        self.register_buffer("weight_step", weight_step)
        self.register_buffer("bias", bias)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x * self.gain + self.shift, _UNIT, 0, 0, 255)
        return F.linear(x, self.weight.float() * self.weight_step, self.bias)


def quantise(network: nn.Module, scales: Mapping[str, Tensor], *, adapted: bool = False) -> None:
    """`scales` maps a layer's name to [3, inputs]: low, high and mean. Other layers stay float."""
    for name, rows in scales.items():
        linear = network.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        low, high, mean = rows.float()
        if adapted:
            low, high = _with_room(low, high)
        network.set_submodule(name, Int8Linear(linear, low, high, mean))


def _with_room(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    if follows_gelu(low):
        return low, low + (high - low) * _ADAPTER_ROOM_AFTER_GELU
    extra = (high - low) * (_ADAPTER_ROOM - 1) / 2
    return low - extra, high + extra


def follows_gelu(low: Tensor) -> bool:
    """Its outputs have a floor, so they can only grow upward."""
    return bool(low.min() > -0.2)

"""Puts the backbone's linear layers in int8, from outside, with one set of scales for all adapters.

A scales file gives each input channel of each layer a range and a mean. A channel's 256 steps span
its own range, and the layer's weights and bias absorb the step and the offset.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_UNIT = 1 / 16  # any scale but 1, which OpenVINO would drop along with the int8 kernel


class Int8Linear(nn.Module):
    gain: Tensor
    shift: Tensor
    weight: Tensor
    weight_step: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear, low: Tensor, high: Tensor, mean: Tensor) -> None:
        super().__init__()
        gain = 255 * _UNIT / (high - low)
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


def quantise(network: nn.Module, scales: Mapping[str, Tensor]) -> None:
    """`scales` maps a layer's name to [3, inputs]: low, high and mean. Other layers stay float."""
    for name, rows in scales.items():
        linear = network.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        network.set_submodule(name, Int8Linear(linear, *rows.float()))

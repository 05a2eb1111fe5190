"""Muon, in a chosen type. PyTorch's own always works in bf16, which most CPUs only emulate."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_MOMENTUM = 0.95
_STEPS, _COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)  # of the Newton-Schulz iteration
_ADAMW_RMS = 0.2  # so that AdamW's learning rates suit it


class Muon(Optimizer):
    def __init__(self, group: dict[str, Any], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__([group], {"lr": 0.0})
        self._decay, self._dtype = weight_decay, dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
            average.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(average, _MOMENTUM).to(self._dtype))
            matrix.mul_(1 - group["lr"] * self._decay)
            matrix.sub_(direction, alpha=group["lr"] * _ADAMW_RMS * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:  # the smaller Gram matrix is the cheaper
        return _orthogonal(matrix.T).T
    first, third, fifth = _COEFFICIENTS
    x = matrix / matrix.norm().clamp_min(1e-7)
    for _ in range(_STEPS):
        gram = x @ x.T
        x = first * x + (third * gram + fifth * gram @ gram) @ x
    return x

"""The convolutional adapter (equation 2)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.model.profile import Grid, adapter_shapes


class ConvAdapter(NamedTuple):
    """One bottleneck. With a leading batch axis on each tensor, each row has its own weights."""

    down: Tensor
    down_bias: Tensor
    conv: Tensor
    conv_bias: Tensor
    up: Tensor
    up_bias: Tensor

    def __call__(self, z: Tensor, taps: Tensor) -> Tensor:
        z = z @ self.down + self.down_bias  # [B, N, 64]
        # The convolution is a gather and a matrix product, because its weights are inputs that
        # can differ by row, and convolution kernels want them constant.
        z = F.pad(z, (0, 0, 0, 1)).index_select(1, taps).reshape(*z.shape[:2], -1)
        return F.gelu(z @ self.conv + self.conv_bias) @ self.up + self.up_bias


Adapter = Sequence[ConvAdapter]  # two for each block: beside attention, then beside the MLP


def conv_taps(grid: Grid, device: torch.device) -> Tensor:
    """For each token, the indices of its 3 x 3 neighbours, [9N]. Index N stands for zero padding.

    A class token is off the grid, so it is its own only neighbour.
    """
    outside = grid.tokens
    token = torch.arange(grid.tokens, device=device)
    padded = F.pad(token[grid.class_tokens :].reshape(grid.shape), (1, 1, 1, 1), value=outside)
    shifts = [padded[f : f + grid.rows, t : t + grid.columns] for f in range(3) for t in range(3)]
    alone = F.pad(token[: grid.class_tokens, None], (4, 4), value=outside)
    return torch.cat([alone.flatten(), torch.stack(shifts, -1).flatten()])


def unstack(stacked: Sequence[Tensor]) -> Adapter:
    """Split the six tensors of a task file, each [2 x depth, ...], into one bottleneck per site."""
    return [ConvAdapter(*site) for site in zip(*(t.unbind() for t in stacked), strict=True)]


def bottlenecks(tensors: Sequence[Tensor]) -> Adapter:
    """Group a graph's inputs, which are each bottleneck's six tensors in turn."""
    size = len(ConvAdapter._fields)
    return [ConvAdapter(*tensors[i : i + size]) for i in range(0, len(tensors), size)]


def initial_adapter(depth: int, width: int) -> list[Tensor]:
    """Stacked tensors for an adapter that adds nothing yet."""
    tensors = {name: torch.zeros(2 * depth, *size) for name, size in adapter_shapes(width).items()}
    tensors["down"].normal_(std=width**-0.5)
    tensors["conv"].unflatten(1, (9, -1))[:, 4].diagonal(dim1=1, dim2=2).fill_(1)  # identity
    return list(tensors.values())

"""Shuffled Local Self-attention (section III-A of Vo et al.).

The first half of the heads attend inside w x w windows. The rest attend inside shuffled windows,
each a w x w lattice that is spread over the whole grid. Class tokens, if there are any, attend to
everything and belong to every window. Tensors are laid out as in `attention.py`.
"""

from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.model.profile import SLS_WINDOW, Grid


def sls_attention(q: Tensor, k: Tensor, v: Tensor, grid: Grid) -> Tensor:
    if max(grid.shape) <= SLS_WINDOW:  # one window holds it all
        return F.scaled_dot_product_attention(q, k, v)
    halves = zip(q.chunk(2, 1), k.chunk(2, 1), v.chunk(2, 1), strict=True)
    patches = torch.cat(
        [_inside(_Windows(grid, shuffled=bool(i)), *half) for i, half in enumerate(halves)], 1
    )
    if not grid.class_tokens:
        return patches
    from_class = F.scaled_dot_product_attention(q[:, :, : grid.class_tokens], k, v)
    return torch.cat([from_class, patches], 2)


class _Windows:
    """Regroups patches [B, H, M x T, d] as [B x H, windows, patches of a window, d], and back."""

    def __init__(self, grid: Grid, shuffled: bool) -> None:
        self.grid = grid
        # A side that is shorter than w needs no padding: its one window is that much smaller.
        h, w = (min(side, SLS_WINDOW) for side in grid.shape)
        m, n = ceil(grid.rows / h), ceil(grid.columns / w)
        self._tiled, self._padded = (m, n, h, w), (m * h, n * w)
        # Shuffling only swaps which factor of each side picks the window.
        self._factors = (h, m, w, n) if shuffled else (m, h, n, w)
        self._order = (0, 2, 4, 1, 3, 5) if shuffled else (0, 1, 3, 2, 4, 5)
        self.has_padding = self._padded != grid.shape

    def split(self, x: Tensor) -> Tensor:
        (rows, columns), (m, n, h, w), d = self.grid.shape, self._tiled, x.shape[-1]
        if self.has_padding:
            padding = (0, 0, 0, self._padded[1] - columns, 0, self._padded[0] - rows)
            x = F.pad(x.reshape(-1, rows, columns, d), padding)
        return x.reshape(-1, *self._factors, d).permute(self._order).reshape(-1, m * n, h * w, d)

    def join(self, x: Tensor) -> Tensor:
        """Returns [B x H, M, T, d]."""
        back, d = [self._order.index(axis) for axis in range(6)], x.shape[-1]
        x = x.reshape(-1, *self._tiled, d).permute(back).reshape(-1, *self._padded, d)
        return x[:, : self.grid.rows, : self.grid.columns]


def _inside(windows: _Windows, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Equation 1 in each window, for the patches' queries."""
    c, patches = windows.grid.class_tokens, q[:, :, windows.grid.class_tokens :]

    def keys(x: Tensor) -> Tensor:
        split = windows.split(x[:, :, c:])
        if not c:
            return split
        shared = x[:, :, :c].flatten(0, 1)[:, None].expand(-1, split.shape[1], -1, -1)
        return torch.cat([shared, split], 2)

    real = None
    if windows.has_padding:
        real = keys(torch.ones(1, 1, windows.grid.tokens, 1, device=q.device)).transpose(2, 3) > 0
    mixed = F.scaled_dot_product_attention(windows.split(patches), keys(k), keys(v), real)
    return windows.join(mixed).reshape(patches.shape)

"""Global attention and Frequency-Time factorized Attention (equation 3).

Queries, keys and values are [B, heads, N, d], the class token first and then the patches by row.
"""

from collections.abc import Callable
from functools import partial, reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.model.profile import Attention, Grid
from auricle.model.sls.attention import sls_attention

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]

# Both are where the timings cross on a CPU: `make bench ARGS=attention`.
FUSE_FROM = 500  # tokens, for global attention
FACTORIZE_FROM = 200  # tokens, for FTA


def attention_for(attention: Attention, grid: Grid, device: torch.device) -> Attend:
    if attention == "sls":
        return partial(sls_attention, grid=grid)
    if attention == "global" or grid.tokens == grid.columns:  # FTA hides nothing in a lone row
        small = device.type == "cpu" and grid.tokens < FUSE_FROM
        return plain_attention if small else F.scaled_dot_product_attention
    if grid.tokens < FACTORIZE_FROM:
        return partial(F.scaled_dot_product_attention, attn_mask=fta_mask(grid, device))
    return partial(factorized_attention, grid=grid)


def plain_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Global attention, spelled out so that no compiler fuses it."""
    logits = _dot(q, k)
    weights = ((logits - _top(logits)) * q.shape[-1] ** -0.5).exp()
    return weights @ v / _sum(weights)


def fta_mask(grid: Grid, device: torch.device) -> Tensor:
    """[N, N], true where a query attends to a key."""
    patch = torch.arange(grid.rows * grid.columns, device=device)
    row, column = patch // grid.columns, patch % grid.columns
    shared = (row[:, None] == row) | (column[:, None] == column)
    return F.pad(shared, (grid.class_tokens, 0, grid.class_tokens, 0), value=True)


def factorized_attention(q: Tensor, k: Tensor, v: Tensor, grid: Grid) -> Tensor:
    """FTA with no N x N matrix: one softmax over a patch's row, its column and the class token."""
    c, scale = grid.class_tokens, q.shape[-1] ** -0.5
    from_class = (_dot(k, q[:, :, :c]).transpose(-1, -2) * scale).softmax(-1) @ v

    def by_column(x: Tensor) -> Tensor:  # [B, H, M, T, ...] -> [B, H x T, M, ...]
        return x.transpose(2, 3).flatten(1, 2)

    def by_row(x: Tensor) -> Tensor:
        return x.unflatten(1, (-1, grid.columns)).transpose(2, 3)

    k_class, v_class = k[:, :, None, :c], v[:, :, None, :c]
    q, k, v = (t[:, :, c:].unflatten(2, grid.shape) for t in (q, k, v))  # [B, H, M, T, d]
    itself = torch.eye(grid.rows, dtype=q.dtype, device=q.device) * -1e9  # counted in its row
    row, column = _dot(q, k), _dot(by_column(q), by_column(k)) + itself
    to_class = _dot(q, k_class).split(1, -1)

    # The softmax is spelled out over the three parts: joining them would double the time.
    top = reduce(torch.maximum, [_top(row), by_row(_top(column)), *to_class]).detach()
    row, column = ((row - top) * scale).exp(), ((column - by_column(top)) * scale).exp()
    patches, total = row @ v + by_row(column @ by_column(v)), _sum(row) + by_row(_sum(column))
    for logit, value in zip(to_class, v_class.split(1, -2), strict=True):
        weight = ((logit - top) * scale).exp()
        patches, total = patches + weight * value, total + weight
    return torch.cat([from_class, (patches / total).flatten(2, 3)], 2)


def _dot(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.transpose(-1, -2)


def _top(logits: Tensor) -> Tensor:
    return logits.detach().amax(-1, keepdim=True)


def _sum(weights: Tensor) -> Tensor:
    return weights.sum(-1, keepdim=True)

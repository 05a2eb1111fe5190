"""Global attention and Frequency-Time factorized Attention (equation 3).

Queries, keys and values are [B, heads, N, d], the class token first and then the patches by row.
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.model.profile import Attention, Grid

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]

# Below this many tokens one fused kernel under a mask beats several small products.
FACTORIZE_FROM = 300


def attention_for(attention: Attention, grid: Grid, device: torch.device) -> Attend:
    if attention == "global":
        return F.scaled_dot_product_attention
    if grid.tokens < FACTORIZE_FROM:
        return partial(F.scaled_dot_product_attention, attn_mask=fta_mask(grid, device))
    return partial(factorized_attention, grid=grid)


def fta_mask(grid: Grid, device: torch.device) -> Tensor:
    """[N, N], true where a query attends to a key."""
    patch = torch.arange(grid.rows * grid.columns, device=device)
    row, column = patch // grid.columns, patch % grid.columns
    shared = (row[:, None] == row) | (column[:, None] == column)
    return F.pad(shared, (grid.class_tokens, 0, grid.class_tokens, 0), value=True)


def factorized_attention(q: Tensor, k: Tensor, v: Tensor, grid: Grid) -> Tensor:
    """FTA with no N x N matrix: one softmax over a patch's row, its column and the class token."""
    c = grid.class_tokens
    from_class = F.scaled_dot_product_attention(q[:, :, :c], k, v)

    k_class, v_class = k[:, :, None, :c], v[:, :, None, :c]
    q, k, v = (t[:, :, c:].unflatten(2, grid.shape) for t in (q, k, v))  # [B, H, M, T, d]
    itself = torch.eye(grid.rows, dtype=q.dtype, device=q.device) * -1e9  # counted in its row
    in_column = _turn(_dot(_turn(q), _turn(k)) + itself)
    logits = torch.cat([_dot(q, k), in_column, _dot(q, k_class)], -1)  # [B, H, M, T, T + M + c]
    weights = (logits * q.shape[-1] ** -0.5).softmax(-1)
    row, column, *to_class = weights.split([grid.columns, grid.rows, *[1] * c], -1)
    patches = row @ v + _turn(_turn(column) @ _turn(v))
    for weight, value in zip(to_class, v_class.split(1, 3), strict=True):
        patches = patches + weight * value
    return torch.cat([from_class, patches.flatten(2, 3)], 2)


def _dot(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.transpose(-1, -2)


def _turn(patches: Tensor) -> Tensor:
    """Rows become columns."""
    return patches.transpose(2, 3)

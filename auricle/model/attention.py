"""Global attention and Frequency-Time factorized Attention (equation 3).

Queries, keys and values are [B, heads, N, d], with the class token first and the patches row by row.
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
    patch = torch.arange(grid.tokens - 1, device=device)
    row, column = patch // grid.columns, patch % grid.columns
    return F.pad((row[:, None] == row) | (column[:, None] == column), (1, 0, 1, 0), value=True)


def factorized_attention(q: Tensor, k: Tensor, v: Tensor, grid: Grid) -> Tensor:
    """FTA with no N x N matrix: one softmax over a patch's row, its column and the class token."""
    from_class = F.scaled_dot_product_attention(q[:, :, :1], k, v)

    k_class, v_class = k[:, :, None, :1], v[:, :, None, :1]
    q, k, v = (t[:, :, 1:].unflatten(2, grid) for t in (q, k, v))  # [B, H, M, T, d]
    q_t, k_t, v_t = (t.transpose(2, 3) for t in (q, k, v))  # [B, H, T, M, d]
    itself = torch.eye(grid.rows, dtype=q.dtype, device=q.device) * -1e9  # counted in its row
    logits = [
        q @ k.transpose(-1, -2),
        (q_t @ k_t.transpose(-1, -2) + itself).transpose(2, 3),
        q @ k_class.transpose(-1, -2),
    ]
    weights = (torch.cat(logits, -1) * q.shape[-1] ** -0.5).softmax(-1)  # [B, H, M, T, T + M + 1]
    row, column, to_class = weights.split([grid.columns, grid.rows, 1], -1)
    patches = row @ v + (column.transpose(2, 3) @ v_t).transpose(2, 3) + to_class * v_class
    return torch.cat([from_class, patches.flatten(2, 3)], 2)

"""A frozen transformer with an adapter beside each half of each block (equation 1)."""

from collections.abc import Iterable
from functools import partial

import torch
import torch.nn.functional as F
from timm.models import vision_transformer as vit
from torch import Tensor, nn

from auricle.model.adapter import Adapter, conv_taps
from auricle.model.attention import Attend, attention_for
from auricle.model.profile import Grid, Pooling, Profile


class Block(nn.Module):
    def __init__(self, block: vit.Block) -> None:
        super().__init__()
        self.heads = block.attn.num_heads
        self.norm1: nn.Module = block.norm1
        self.qkv: nn.Module = block.attn.qkv
        self.proj: nn.Module = block.attn.proj
        self.norm2: nn.Module = block.norm2
        self.fc1: nn.Module = block.mlp.fc1
        self.fc2: nn.Module = block.mlp.fc2

    def forward(
        self, z: Tensor, attend: Attend, adapter: Adapter, taps: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The new tokens, and the MLP's hidden units."""
        x = self.norm1(z)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        z = self.proj(attend(q, k, v).transpose(1, 2).flatten(2)) + z
        if adapter:
            z = z + adapter[0](x, taps)
        x = self.norm2(z)
        z = self.fc2(neurons := F.gelu(self.fc1(x))) + z
        return z + adapter[1](x, taps) if adapter else z, neurons


class FrozenTransformer(nn.Module):
    """A subclass turns spectrograms into tokens."""

    def __init__(self, width: int, blocks: Iterable[vit.Block]) -> None:
        super().__init__()
        self.width, self.blocks = width, nn.ModuleList(map(Block, blocks))
        self.requires_grad_(False).eval()

    def embed(self, spectrograms: Tensor, profile: Profile) -> tuple[Tensor, Grid]:
        """[B, mels, frames] -> tokens [B, N, width], and how they lie."""
        raise NotImplementedError

    def forward(self, spectrograms: Tensor, profile: Profile, adapter: Adapter = ()) -> Tensor:
        """[B, mels, frames] -> pooled features [B, F]."""
        z, grid = self.embed(spectrograms, profile)
        attend = attention_for(profile.attention, grid, z.device)
        taps = conv_taps(grid, z.device)
        pooled = []
        for i in range(profile.depth):
            z, neurons = self.blocks[i](z, attend, adapter[2 * i : 2 * i + 2], taps)
            if i + 1 in profile.pooled_blocks:
                pooled.append(pool(z, neurons, profile.pooling, grid))
        return torch.cat(pooled, 1)


def pool(z: Tensor, neurons: Tensor, pooling: Pooling, grid: Grid) -> Tensor:
    z = F.layer_norm(z.float(), z.shape[-1:], eps=1e-6)  # the head supplies the scale and shift
    patch = torch.arange(grid.tokens, device=z.device)[None] - grid.class_tokens
    row = torch.arange(grid.rows, device=z.device)[:, None]
    rows = (patch >= row * grid.columns) & (patch < (row + 1) * grid.columns)
    if pooling in ("class", "mean", "rows"):
        return _means(z, {"class": patch < 0, "mean": patch >= 0, "rows": rows}[pooling]).flatten(1)
    by_row = _means(z, rows)
    variance = _means((z - by_row.mean(1, keepdim=True)).square(), patch >= 0)
    highest = z[:, grid.class_tokens :].amax(1, keepdim=True)
    statistics = torch.cat([by_row, (variance + 1e-6).sqrt(), highest], 1).flatten(1)
    if pooling == "statistics":
        return statistics
    usual, peak = _means(neurons.float(), patch >= 0)[:, 0], neurons[:, grid.class_tokens :].amax(1)
    return torch.cat([statistics, usual, peak.float()], 1)


def _means(z: Tensor, members: Tensor) -> Tensor:
    """A product and not a mean: OpenVINO runs whatever follows the last product in float32, and
    that would be the whole residual stream.
    """
    return members.float() @ z / members.float().sum(1, keepdim=True)


def renamed_block(
    weights: dict[str, Tensor], layers: dict[str, list[str]], heads: int, epsilon: float
) -> vit.Block:
    """`layers` gives, for timm's name of each layer, the layers that are stacked to make it."""
    state = {
        f"{ours}.{kind}": torch.cat([weights[f"{name}.{kind}"] for name in theirs])
        for ours, theirs in layers.items()
        for kind in ("weight", "bias")
    }
    hidden, width = state["mlp.fc1.weight"].shape
    norm = partial(nn.LayerNorm, eps=epsilon)
    block = vit.Block(width, heads, mlp_ratio=hidden / width, qkv_bias=True, norm_layer=norm)
    block.load_state_dict(state)
    return block

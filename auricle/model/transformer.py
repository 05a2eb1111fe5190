"""A frozen transformer with an adapter beside each half of each block (equation 1)."""

import math
from collections.abc import Iterable
from functools import partial

import torch
import torch.nn.functional as F
from timm.models import vision_transformer as vit
from torch import Tensor, nn

from auricle.model.adapter import Adapter, conv_taps
from auricle.model.attention import Attend, attention_for
from auricle.model.profile import PATCH, Grid, Pooling, Profile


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

    spread_db: float  # what a step of 1 means in the spectrograms that it usually reads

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
        nats = self.spread_db * math.log(10) / 10
        loudness = loudness_of(spectrograms.float() * nats, grid) if profile.loud else None
        pooled = []
        for i in range(profile.depth):
            z, neurons = self.blocks[i](z, attend, adapter[2 * i : 2 * i + 2], taps)
            if i + 1 in profile.pooled_blocks:
                pooled.append(pool(z, neurons, profile.pooling, grid, loudness))
        return torch.cat(pooled, 1)


def pool(
    z: Tensor, neurons: Tensor, pooling: Pooling, grid: Grid, loudness: Tensor | None
) -> Tensor:
    z = F.layer_norm(z.float(), z.shape[-1:], eps=1e-6)  # the head supplies the scale and shift
    patch = torch.arange(grid.tokens, device=z.device)[None] - grid.class_tokens
    row = torch.arange(grid.rows, device=z.device)[:, None]
    rows = (patch >= row * grid.columns) & (patch < (row + 1) * grid.columns)
    parts = [means := _means(z, {"class": patch < 0, "mean": patch >= 0}.get(pooling, rows))]
    if pooling in ("statistics", "neurons"):
        highest = z[:, grid.class_tokens :].amax(1)
        parts += _deviation(z, means.mean(1, keepdim=True), patch >= 0), highest
    if pooling == "neurons":
        peak = neurons[:, grid.class_tokens :].amax(1)
        parts += _means(neurons.float(), patch >= 0), peak.float()
    if loudness is not None:
        parts += (mean := _means(z, loudness)), _deviation(z, mean, loudness)
    return torch.cat([part.flatten(1) for part in parts], 1)


def loudness_of(log_power: Tensor, grid: Grid) -> Tensor:
    """[B, mels, frames] -> [B, 1, tokens]: the relative power in the frames about each patch."""
    frames, device = log_power.shape[2], log_power.device
    power = (log_power - log_power.amax((1, 2), keepdim=True)).exp().mean(1, keepdim=True)
    patch = torch.arange(grid.tokens, device=device) - grid.class_tokens
    centres = (patch % grid.columns + 0.5) * (frames / grid.columns)
    apart = (torch.arange(frames, device=device)[:, None] + 0.5 - centres).abs()
    return power @ ((apart <= max(PATCH, frames / grid.columns) / 2) & (patch >= 0)).float()


def _means(z: Tensor, weights: Tensor) -> Tensor:
    """A product and not a mean: OpenVINO runs whatever follows the last product in float32, and
    that would be the whole residual stream.
    """
    return weights.float() @ z / weights.float().sum(-1, keepdim=True)


def _deviation(z: Tensor, mean: Tensor, weights: Tensor) -> Tensor:
    return (_means((z - mean).square(), weights) + 1e-6).sqrt()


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

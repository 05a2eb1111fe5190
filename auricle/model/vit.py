"""The frozen Audio Spectrogram Transformer: a ViT that reads spectrograms (equation 1)."""

import torch
import torch.nn.functional as F
from timm.models import vision_transformer as vit
from torch import Tensor, nn

from auricle.model.adapter import Adapter, conv_taps
from auricle.model.attention import Attend, attention_for
from auricle.model.profile import Grid, Pooling, Profile
from auricle.model.vit_weights import Pretrained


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

    def forward(self, z: Tensor, attend: Attend, adapter: Adapter, taps: Tensor) -> Tensor:
        beside_attention, beside_mlp = adapter
        x = self.norm1(z)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        z = self.proj(attend(q, k, v).transpose(1, 2).flatten(2)) + z + beside_attention(x, taps)
        x = self.norm2(z)
        return self.fc2(F.gelu(self.fc1(x))) + z + beside_mlp(x, taps)


class Vit(nn.Module):
    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.width = len(pretrained.bias)
        self.kernel = nn.Buffer(pretrained.kernel)
        self.bias = nn.Buffer(pretrained.bias)
        self.class_tokens = nn.Buffer(pretrained.class_tokens)
        self.positions = nn.Buffer(pretrained.positions)
        self.frames_per_position = pretrained.frames_per_position
        self.blocks = nn.ModuleList(map(Block, pretrained.blocks))
        self.requires_grad_(False).eval()

    def embed(self, spectrograms: Tensor, stride: tuple[int, int], grid: Grid) -> Tensor:
        """[B, mels, frames] -> tokens [B, N, width]."""
        positions: Tensor = self.positions
        if self.frames_per_position:  # an audio model's positions are times: cut, do not squeeze
            positions = positions[
                ..., : (grid.columns - 1) * stride[1] // self.frames_per_position + 1
            ]
        patches = F.conv2d(spectrograms[:, None], self.kernel, self.bias, stride)
        patches = patches + F.interpolate(positions, grid.shape, mode="bilinear")
        class_tokens = self.class_tokens.expand(patches.shape[0], -1, -1)
        return torch.cat([class_tokens, patches.flatten(2).transpose(1, 2)], 1)

    def forward(self, spectrograms: Tensor, profile: Profile, adapter: Adapter) -> Tensor:
        """[B, mels, frames] -> pooled features [B, F]."""
        grid = profile.grid(
            spectrograms.shape[1], spectrograms.shape[2], self.class_tokens.shape[1]
        )
        attend = attention_for(profile.attention, grid, spectrograms.device)
        taps = conv_taps(grid, spectrograms.device)
        z = self.embed(spectrograms, profile.stride, grid)
        pooled = []
        for i in range(profile.depth):
            z = self.blocks[i](z, attend, adapter[2 * i : 2 * i + 2], taps)
            if i + 1 in profile.pooled_blocks:
                pooled.append(pool(z, profile.pooling, grid))
        return torch.cat(pooled, 1)


def pool(z: Tensor, pooling: Pooling, grid: Grid) -> Tensor:
    z = F.layer_norm(z.float(), z.shape[-1:], eps=1e-6)  # the head supplies the scale and shift
    patch = torch.arange(grid.tokens, device=z.device)[None] - grid.class_tokens
    row = torch.arange(grid.rows, device=z.device)[:, None]
    members = {
        "class": patch < 0,
        "mean": patch >= 0,
        "rows": (patch >= row * grid.columns) & (patch < (row + 1) * grid.columns),
    }[pooling].float()
    # A product and not a mean: OpenVINO runs whatever follows the last product in float32, and
    # that would be the whole residual stream.
    return (members @ z / members.sum(1, keepdim=True)).flatten(1)

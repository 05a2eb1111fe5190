"""The frozen Audio Spectrogram Transformer: a timm ViT that reads spectrograms (equation 1)."""

from pathlib import Path

import timm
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

    def forward(self, z: Tensor, attend: Attend, adapter: Adapter, taps: Tensor) -> Tensor:
        beside_attention, beside_mlp = adapter
        x = self.norm1(z)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        z = self.proj(attend(q, k, v).transpose(1, 2).flatten(2)) + z + beside_attention(x, taps)
        x = self.norm2(z)
        return self.fc2(F.gelu(self.fc1(x))) + z + beside_mlp(x, taps)


class Backbone(nn.Module):
    kernel: Tensor
    bias: Tensor
    class_token: Tensor
    positions: Tensor

    def __init__(self, model: vit.VisionTransformer) -> None:
        super().__init__()
        model.requires_grad_(False)
        assert model.pos_embed is not None and model.cls_token is not None
        self.width = model.embed_dim
        self.register_buffer("kernel", model.patch_embed.proj.weight.sum(1, keepdim=True))
        self.register_buffer("bias", model.patch_embed.proj.bias.data)
        self.register_buffer("class_token", model.cls_token + model.pos_embed[:, :1])
        image_grid = model.patch_embed.grid_size
        self.register_buffer(
            "positions", model.pos_embed[:, 1:].transpose(-1, -2).unflatten(2, image_grid)
        )
        self.blocks = nn.ModuleList(Block(block) for block in model.blocks)
        self.eval()

    @classmethod
    def load(cls, folder: Path) -> "Backbone":
        """Read a ViT that timm saved: config.json and model.safetensors."""
        return cls(timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0))

    def embed(self, spectrograms: Tensor, stride: tuple[int, int], grid: Grid) -> Tensor:
        """[B, mels, frames] -> tokens [B, N, width]."""
        patches = F.conv2d(spectrograms[:, None], self.kernel, self.bias, stride)
        patches = patches + F.interpolate(self.positions, grid, mode="bilinear")
        return torch.cat(
            [self.class_token.expand(len(patches), -1, -1), patches.flatten(2).transpose(-1, -2)], 1
        )

    def forward(self, spectrograms: Tensor, profile: Profile, adapter: Adapter) -> Tensor:
        """[B, mels, frames] -> pooled features [B, F]."""
        grid = profile.grid(*spectrograms.shape[1:])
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
    if pooling == "class":
        return z[:, 0]
    rows = z[:, 1:].unflatten(1, grid).mean(2)  # [B, M, width]
    return rows.flatten(1) if pooling == "rows" else rows.mean(1)

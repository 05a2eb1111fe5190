"""The Audio Spectrogram Transformer: a ViT, from timm or Hugging Face, that reads spectrograms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timm.models import vision_transformer as vit
from torch import Tensor, nn

from auricle.model.checkpoint import WEIGHTS
from auricle.model.profile import PATCH, Grid, Profile
from auricle.model.transformer import FrozenTransformer, renamed_block

# timm's name for each layer of a block, and the AST layers that are stacked to make it.
_AST_LAYERS = {
    "norm1": ["layernorm_before"],
    "attn.qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
    "attn.proj": ["attention.output.dense"],
    "norm2": ["layernorm_after"],
    "mlp.fc1": ["intermediate.dense"],
    "mlp.fc2": ["output.dense"],
}


@dataclass(frozen=True)
class Pretrained:
    kernel: Tensor  # [width, 1, 16, 16]
    bias: Tensor
    class_tokens: Tensor  # [1, 1 or 2, width], with their positions added
    positions: Tensor  # [1, width, rows, columns]
    frames_per_position: int | None  # None for an image model, whose columns are not time
    blocks: list[vit.Block]


class Vit(FrozenTransformer):
    spread_db = 20

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__(len(pretrained.bias), pretrained.blocks)
        self.kernel = nn.Buffer(pretrained.kernel)
        self.bias = nn.Buffer(pretrained.bias)
        self.class_tokens = nn.Buffer(pretrained.class_tokens)
        self.positions = nn.Buffer(pretrained.positions)
        self.frames_per_position = pretrained.frames_per_position

    def embed(self, spectrograms: Tensor, profile: Profile) -> tuple[Tensor, Grid]:
        _, mels, frames = spectrograms.shape
        grid = profile.grid(mels, frames, self.class_tokens.shape[1])
        positions: Tensor = self.positions
        if self.frames_per_position:  # an audio model's positions are times: cut, do not squeeze
            last = (grid.columns - 1) * profile.stride[1] // self.frames_per_position
            positions = positions[..., : last + 1]
        patches = F.conv2d(spectrograms[:, None], self.kernel, self.bias, profile.stride)
        patches = patches + F.interpolate(positions, grid.shape, mode="bilinear")
        class_tokens = self.class_tokens.expand(patches.shape[0], -1, -1)
        return torch.cat([class_tokens, patches.flatten(2).transpose(1, 2)], 1), grid


def from_timm(folder: Path) -> Pretrained:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
    model.requires_grad_(False)
    return Pretrained(
        kernel=model.patch_embed.proj.weight.sum(1, keepdim=True),
        bias=model.patch_embed.proj.bias.data,
        class_tokens=model.cls_token + model.pos_embed[:, :1],
        positions=model.pos_embed[:, 1:].mT.unflatten(2, model.patch_embed.grid_size),
        frames_per_position=None,
        blocks=list(model.blocks),
    )


def from_hugging_face(folder: Path, config: dict[str, Any]) -> Pretrained:
    weights = {
        key.removeprefix("audio_spectrogram_transformer."): tensor.float()
        for key, tensor in load_file(folder / WEIGHTS).items()
    }
    blocks = [
        renamed_block(
            weights,
            {ours: [f"encoder.layer.{i}.{x}" for x in its] for ours, its in _AST_LAYERS.items()},
            config["num_attention_heads"],
            config["layer_norm_eps"],
        )
        for i in range(config["num_hidden_layers"])
    ]
    tokens = [weights["embeddings.cls_token"], weights["embeddings.distillation_token"]]
    positions = weights["embeddings.position_embeddings"]
    rows = (config["num_mel_bins"] - PATCH) // config["frequency_stride"] + 1
    return Pretrained(
        kernel=weights["embeddings.patch_embeddings.projection.weight"],
        bias=weights["embeddings.patch_embeddings.projection.bias"],
        class_tokens=torch.cat(tokens, 1) + positions[:, :2],
        positions=positions[:, 2:].mT.unflatten(2, (rows, -1)),
        frames_per_position=config["time_stride"],
        blocks=blocks,
    )

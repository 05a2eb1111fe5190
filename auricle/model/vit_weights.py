"""Reads pretrained weights, from a timm ViT or a Hugging Face AST, into one form."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models import vision_transformer as vit
from torch import Tensor, nn

from auricle.model.checkpoint import WEIGHTS
from auricle.model.profile import PATCH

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
    blocks = []
    for number in range(config["num_hidden_layers"]):
        block = vit.Block(
            config["hidden_size"],
            config["num_attention_heads"],
            mlp_ratio=config["intermediate_size"] / config["hidden_size"],
            qkv_bias=True,
            norm_layer=partial(nn.LayerNorm, eps=config["layer_norm_eps"]),
        )
        block.load_state_dict(
            {
                f"{ours}.{kind}": torch.cat(
                    [weights[f"encoder.layer.{number}.{x}.{kind}"] for x in theirs]
                )
                for ours, theirs in _AST_LAYERS.items()
                for kind in ("weight", "bias")
            }
        )
        blocks.append(block)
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

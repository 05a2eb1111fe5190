"""Whisper's encoder, on as many frames as it is given. Its grid of tokens has one row."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from auricle.model.checkpoint import WEIGHTS, WHISPER_ENCODER
from auricle.model.profile import Grid, Profile
from auricle.model.transformer import FrozenTransformer, renamed_block

# timm's name for each layer of a block, and Whisper's layers that are stacked to make it.
_LAYERS = {
    "norm1": ["self_attn_layer_norm"],
    "attn.qkv": [f"self_attn.{part}_proj" for part in "qkv"],
    "attn.proj": ["self_attn.out_proj"],
    "norm2": ["final_layer_norm"],
    "mlp.fc1": ["fc1"],
    "mlp.fc2": ["fc2"],
}
_EPSILON = 1e-5


class WhisperEncoder(FrozenTransformer):
    spread_db = 40

    def __init__(self, folder: Path, depth: int, heads: int) -> None:
        with safe_open(folder / WEIGHTS, "pt") as file:
            keys = [key for key in file.keys() if key.startswith(WHISPER_ENCODER)]  # noqa: SIM118
            weights = {k.removeprefix(WHISPER_ENCODER): file.get_tensor(k).float() for k in keys}
        width, blocks = len(weights["conv1.bias"]), []
        for i in range(depth):
            weights[f"layers.{i}.self_attn.k_proj.bias"] = torch.zeros(width)  # it has none
            layers = {ours: [f"layers.{i}.{x}" for x in its] for ours, its in _LAYERS.items()}
            blocks.append(renamed_block(weights, layers, heads, _EPSILON))
        super().__init__(width, blocks)
        self.kernel1, self.bias1, self.kernel2, self.bias2 = (
            nn.Buffer(weights[f"conv{n}.{kind}"]) for n in (1, 2) for kind in ("weight", "bias")
        )
        self.positions = nn.Buffer(weights["embed_positions.weight"])

    def embed(self, spectrograms: Tensor, profile: Profile) -> tuple[Tensor, Grid]:
        x = F.gelu(F.conv1d(spectrograms, self.kernel1, self.bias1, padding=1))
        x = F.gelu(F.conv1d(x, self.kernel2, self.bias2, stride=2, padding=1))
        tokens = x.shape[2]  # the positions are cut to this, so nothing is padded to 30 s
        return x.transpose(1, 2) + self.positions[:tokens], Grid(1, tokens, class_tokens=0)

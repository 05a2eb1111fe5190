"""The backbone and the clip behind the fixtures. They are arithmetic, so they never change."""

import json
import zlib

import numpy as np
import safetensors.numpy
import timm
import torch
from timm.models._hub import save_for_hf

from tests.makers import wav


def arithmetic(name, shape):
    """Noise-like values from -0.5 to 0.5, each exact in float16."""
    n = np.arange(np.prod(shape), dtype=np.int64) + zlib.crc32(name.encode()) % 65521
    return ((n * n * 7919 % 65521 % 1024 - 512) / 1024).astype(np.float32).reshape(shape)


def save_backbone(folder):
    arguments = {"embed_dim": 32, "num_heads": 2, "depth": 1}
    model = timm.create_model("vit_tiny_patch16_224", num_classes=0, **arguments)
    for name, weight in model.named_parameters():
        values = arithmetic(name, weight.shape) / (16 if "patch_embed" in name else 2)
        weight.data = torch.from_numpy(values + ("norm" in name and name.endswith("weight")))
    save_for_hf(model, str(folder), model_args=arguments, safe_serialization=True)
    return str(folder)


def clip():
    """Two and a half windows: a sawtooth in hiss, and then a higher, fainter one."""
    n = np.arange(40_000)
    saw = np.where(n < 20_000, (n % 64 - 32) / 64, (n % 10 - 5) / 32)
    return wav(saw + arithmetic("clip", n.shape) / 16)


def standalone_file(manifest, shapes):
    """A real one is 8 MB, so the fixture holds its header, and these are its weights."""
    tensors = {}
    for name, shape in shapes.items():
        scale = len(shape) == 1 and name.endswith(("weight", "_var", "scale"))
        divisor = 2 if len(shape) == 1 else 2 ** (int(np.prod(shape[1:])).bit_length() // 2 - 1)
        tensors[name] = (arithmetic(name, shape) / divisor + scale).astype(np.float16)
    return safetensors.numpy.save(tensors, {"auricle": json.dumps(manifest)})

"""The backbones and the clip behind the fixtures. They are arithmetic, so they never change."""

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


def save_whisper(folder):
    """The encoder's half of what transformers saves."""
    width, hidden = 8, 16
    layers = {"fc1": (hidden, width), "fc2": (width, hidden)}
    layers |= {f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
    layers |= {"self_attn_layer_norm": (width,), "final_layer_norm": (width,)}
    layers = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in layers.items()}
    layers |= {"conv1": (width, 80, 3), "conv2": (width, width, 3)}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items() if "k_proj" not in name}
    shapes["embed_positions.weight"] = (50, width)
    tensors = {
        f"model.encoder.{name}": arithmetic(name, shape) + name.endswith("norm.weight")
        for name, shape in shapes.items()
    }
    folder.mkdir()
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "whisper", "encoder_layers": 2, "encoder_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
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

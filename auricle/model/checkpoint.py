"""Finds a backbone's weights and identifies them, without loading torch."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from auricle.defaults import BACKBONE
from auricle.errors import BadSetting
from auricle.model.profile import AST_TYPE, PATCH

_FILES = ["config.json", "model.safetensors"]
_AST_FRONT_END = "preprocessor_config.json"
_UNUSED = ("head.", "norm.", "fc_norm.", "classifier.", "layernorm.")  # no score depends on these


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    digest: str  # of the weights' values, so a file that is saved again keeps it
    width: int
    depth: int
    preprocessor: dict[str, Any] | None  # an AST's own front end

    @classmethod
    def find(cls, name: str = BACKBONE) -> "Checkpoint":
        """`name` is a folder, or a timm ViT or an AST on Hugging Face."""
        folder = Path(name).resolve()
        if folder.is_dir():
            name = folder.name
        else:
            name = name.removeprefix("timm/")
            folder = _download(name)
        try:
            config = json.loads((folder / "config.json").read_bytes())
            ast = config.get("model_type") == AST_TYPE
            preprocessor = json.loads((folder / _AST_FRONT_END).read_bytes()) if ast else None
            digest, shapes = _identify(folder / "model.safetensors")
            kernel = "embeddings.patch_embeddings.projection" if ast else "patch_embed.proj"
            width, _, *patch = shapes[f"{kernel}.weight"]
        except (OSError, SafetensorError, TypeError, ValueError, KeyError) as error:
            raise BadSetting(
                f"The backbone {name!r} is not a timm ViT or a Hugging Face AST: {error}"
            ) from error
        depth = sum(key.endswith((".qkv.weight", ".query.weight")) for key in shapes)
        # Layer scale, extra tokens or more norms would change the arithmetic unnoticed.
        plain = len(shapes) == (16 * depth + 5 if ast else 12 * depth + 4)
        if not plain or patch != [PATCH, PATCH] or config.get("hidden_act", "gelu") != "gelu":
            raise BadSetting(f"The backbone {name!r} is not a plain ViT with 16 x 16 patches.")
        return cls(name, folder, digest, width, depth, preprocessor)


def _identify(path: Path) -> tuple[str, dict[str, tuple[int, ...]]]:
    digest, shapes = hashlib.sha256(), {}
    with safe_open(path, "np") as file:
        for key in sorted(file.keys()):
            short = key.removeprefix("audio_spectrogram_transformer.")
            if not short.startswith(_UNUSED):
                tensor = file.get_tensor(key).astype("<f4", copy=False)
                shapes[short] = tensor.shape
                digest.update(short.encode())
                digest.update(tensor.data)
    return digest.hexdigest(), shapes


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read at import
    import huggingface_hub as hub

    repository, files = (
        (name, [*_FILES, _AST_FRONT_END]) if "/" in name else (f"timm/{name}", _FILES)
    )
    try:
        cached = [hub.try_to_load_from_cache(repository, file) for file in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path(hub.snapshot_download(repository, allow_patterns=files))
    except (OSError, ValueError) as error:
        raise BadSetting(
            f"The backbone {name!r} is not a folder, and could not be downloaded from Hugging "
            f"Face. Check the name and the network, or pass --backbone FOLDER. ({error})"
        ) from error

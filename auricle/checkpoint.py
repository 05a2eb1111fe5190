"""Finds a backbone's weights and identifies them, without loading torch."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from auricle.defaults import BACKBONE
from auricle.errors import BadSetting
from auricle.model.profile import PATCH

_FILES = ["config.json", "model.safetensors"]
_PARTS = ("blocks.", "cls_token", "patch_embed.", "pos_embed")  # all that a score depends on


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    digest: str  # of the weights' values, so a file that is saved again keeps it
    width: int
    depth: int

    @classmethod
    def find(cls, name: str = BACKBONE) -> "Checkpoint":
        """`name` is a folder that timm saved, or the name of a timm ViT on Hugging Face."""
        folder = Path(name).resolve()
        if folder.is_dir():
            name = folder.name
        else:
            name = name.removeprefix("timm/")
            folder = _download(name)
        digest = hashlib.sha256()
        try:
            with safe_open(folder / "model.safetensors", "np") as file:
                keys = sorted(file.keys())
                width, _, *patch = file.get_slice("patch_embed.proj.weight").get_shape()
                for key in keys:
                    if key.startswith(_PARTS):
                        digest.update(key.encode())
                        digest.update(file.get_tensor(key).astype("<f4", copy=False).data)
        except (OSError, SafetensorError, TypeError) as error:
            raise BadSetting(f"The backbone {name!r} is not a timm ViT: {error}") from error
        depth = sum(key.endswith(".attn.qkv.weight") for key in keys)
        # Layer scale, extra tokens or more norms would change the arithmetic unnoticed.
        plain = sum(not key.startswith(("head.", "norm.", "fc_norm.")) for key in keys)
        if patch != [PATCH, PATCH] or plain != 12 * depth + 4:
            raise BadSetting(f"The backbone {name!r} is not a plain ViT with 16 x 16 patches.")
        return cls(name, folder, digest.hexdigest(), width, depth)


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read at import
    import huggingface_hub as hub

    try:
        cached = [hub.try_to_load_from_cache(f"timm/{name}", file) for file in _FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path(hub.snapshot_download(f"timm/{name}", allow_patterns=_FILES))
    except (OSError, ValueError) as error:
        raise BadSetting(
            f"The backbone {name!r} is not a folder, and could not be downloaded from Hugging "
            f"Face. Check the name and the network, or pass --backbone FOLDER. ({error})"
        ) from error

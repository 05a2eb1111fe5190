"""A folder of pretrained weights, found and identified without loading torch."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import safe_open

from auricle.errors import BadSetting

WEIGHTS = "model.safetensors"
PREPROCESSOR = "preprocessor_config.json"  # an audio model's own front end
WHISPER_ENCODER = "model.encoder."  # what the names of its weights start with
_FILES = ["config.json", WEIGHTS]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """`name` is a folder, or a model on Hugging Face. timm's and Whisper need no owner."""
        if (folder := Path(name).resolve()).is_dir():
            return cls(folder.name, folder)
        name = f"openai/{name}" if name.startswith("whisper-") else name.removeprefix("timm/")
        return cls(name, _download(name))

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.json("config.json")

    def json(self, name: str) -> dict[str, Any]:
        return json.loads((self.folder / name).read_bytes())

    def identify(
        self, prefix: str, unused: tuple[str, ...]
    ) -> tuple[str, dict[str, tuple[int, ...]]]:
        """A digest of the used weights' values, which saving again keeps, and their shapes."""
        digest, shapes = hashlib.sha256(), {}
        with safe_open(self.folder / WEIGHTS, "np") as file:
            for key in sorted(file.keys()):
                short = key.removeprefix(prefix)
                if not short.startswith(unused):
                    tensor = file.get_tensor(key).astype("<f4", copy=False)
                    shapes[short] = tensor.shape
                    digest.update(short.encode())
                    digest.update(tensor.data)
        return digest.hexdigest(), shapes


def _download(name: str) -> Path:
    import huggingface_hub as hub

    repository, files = (name, [*_FILES, PREPROCESSOR]) if "/" in name else (f"timm/{name}", _FILES)
    try:
        cached = [hub.try_to_load_from_cache(repository, file) for file in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path(hub.snapshot_download(repository, allow_patterns=files))
    except Exception as error:  # the hub raises what its HTTP and Xet clients raise, unwrapped
        raise BadSetting(
            f"The backbone {name!r} is not a folder, and could not be downloaded from Hugging "
            f"Face. Check the name and the network, or pass --backbone FOLDER. ({error})"
        ) from error

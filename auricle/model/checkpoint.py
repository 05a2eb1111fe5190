"""A folder of pretrained weights, identified without loading torch."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import safe_open

WEIGHTS = "model.safetensors"
PREPROCESSOR = "preprocessor_config.json"  # an audio model's own front end
WHISPER_ENCODER = "model.encoder."  # what the names of its weights start with


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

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

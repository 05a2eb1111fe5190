"""One .safetensors file: a task's adapter or network, its head and manifest."""

import io
import json
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from auricle.api.schema import describe
from auricle.backbones.backbone import Backbone, Tensors
from auricle.backbones.find import Backbones
from auricle.errors import BadTaskFile
from auricle.task.head import Head
from auricle.task.manifest import FORMAT, Manifest
from auricle.task.outputs import OUTPUTS

MAX_BYTES = 256 * 2**20
_MAX_HEADER_BYTES = 8 * 2**20
_MAX_WEIGHT = 65504  # what float16 holds; products of larger weights could overflow float32
_KEY = "auricle"


@dataclass(frozen=True)
class TaskFile:
    manifest: Manifest
    tensors: Tensors

    def to_bytes(self) -> bytes:
        tensors = {name: np.ascontiguousarray(t) for name, t in self.tensors.items()}
        return safetensors.numpy.save(tensors, {_KEY: self.manifest.model_dump_json()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "TaskFile":
        manifest = read_manifest(io.BytesIO(data))
        try:
            return cls(manifest, safetensors.numpy.load(data))
        except safetensors.SafetensorError as error:
            raise BadTaskFile(
                f"The task file is truncated or damaged ({error}). Copy it again."
            ) from error
        except (KeyError, TypeError) as error:  # a type that numpy lacks
            raise BadTaskFile("The task file's tensors must be float16 or float32.") from error

    def check(self, backbones: Backbones) -> Backbone:
        """Refuse a file that could not run, or would give wrong scores. Returns its backbone."""
        manifest, graph = self.manifest, self.manifest.graph
        if manifest.backbone and graph.backbone not in backbones:
            raise BadTaskFile(
                f"The task was trained on another backbone: {manifest.backbone.name!r} "
                f"({graph.backbone[:12]}), not {backbones.first.name!r} "
                f"({backbones.first.digest[:12]}). Serve it with --backbone, or train it again on "
                "this one."
            )
        backbone = backbones[graph.backbone]
        backbone.check(graph)
        shapes = OUTPUTS[manifest.output].shapes(manifest, backbone.features(graph), self.tensors)
        if manifest.kind != "linear":
            shapes |= backbone.learned_shapes(graph)
        if odd := sorted(shapes.keys() ^ self.tensors.keys()):
            problem = "lacks the" if odd[0] in shapes else "has an unknown"
            raise BadTaskFile(f"The task file {problem} tensor {odd[0][:80]!r}. Train it again.")
        for name, tensor in self.tensors.items():
            if tensor.shape != shapes[name]:
                problem = f"has shape {tensor.shape}, not {shapes[name]}"
            elif tensor.dtype not in (np.float16, np.float32):
                problem = f"is {tensor.dtype}, not float16 or float32"
            elif not _in_range(tensor):
                problem = f"holds NaN, infinity or a value beyond {_MAX_WEIGHT}"
            else:
                continue
            raise BadTaskFile(f"The task file's tensor {name!r} {problem}. Train it again.")
        return backbone

    @property
    def learned(self) -> Tensors:
        """An adapter, or a network of its own: all but the head."""
        return {name: t for name, t in self.tensors.items() if not name.startswith("head.")}

    def head(self) -> Head:
        return OUTPUTS[self.manifest.output](self.manifest, self.tensors)


def _in_range(tensor: NDArray[Any]) -> bool:
    if tensor.dtype == np.float16:  # numpy's float16 arithmetic is slow, so read the exponents
        return bool((tensor.view(np.uint16) & 0x7C00).max() < 0x7C00)
    return bool(np.abs(tensor).max() <= _MAX_WEIGHT)


def read_manifest(file: IO[bytes]) -> Manifest:
    """Read the header alone. The safetensors library gives metadata only for a path."""
    size = int.from_bytes(file.read(8), "little")
    header = file.read(size) if size <= _MAX_HEADER_BYTES else b""
    if header.startswith(b"{") and len(header) < size:
        raise BadTaskFile("The task file is truncated inside its header. Copy it again.")
    try:
        text = json.loads(header)["__metadata__"][_KEY]
        found = json.loads(text)["format"]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadTaskFile(
            "This is not a task file: it has no safetensors header with an auricle manifest. "
            "Make one with `auricle train`."
        ) from error
    if found != FORMAT:
        raise BadTaskFile(
            f"The task file is in format {found!r:.20}, and this release reads format {FORMAT}. "
            "Upgrade auricle."
        )
    try:
        return Manifest.model_validate_json(text, strict=True)
    except ValidationError as error:
        raise BadTaskFile(
            f"The task file's manifest is not valid ({describe(error.errors())}). "
            "Upgrade auricle if a later release made it, or train it again."
        ) from error

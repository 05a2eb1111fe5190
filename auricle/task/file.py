"""One .safetensors file: a task's adapter or network, its head and manifest."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from auricle.api.schema import describe
from auricle.backbones.backbone import Backbone, Shapes, Tensors
from auricle.backbones.find import Backbones
from auricle.errors import BadTaskFile
from auricle.task.head import Head
from auricle.task.manifest import FORMATS, Branch, Manifest
from auricle.task.outputs import OUTPUTS

MAX_BYTES = 256 * 2**20
_MAX_HEADER_BYTES = 8 * 2**20
_MAX_HEADER_VALUES = 400_000  # each becomes an object. A task of 5,000 labels has a quarter of this
_MAX_WEIGHT = 65504  # what float16 holds; products of larger weights could overflow float32
_KEY = "auricle"
_JOINED = "joined."
_PREFIXES = "", _JOINED  # of each branch's tensors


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

    @classmethod
    def of(cls, manifest: Manifest, learned: Sequence[Tensors], head: Tensors) -> "TaskFile":
        """`learned` has each branch's tensors."""
        pairs = zip(_PREFIXES, learned, strict=False)
        return cls(manifest, head | {at + x: t for at, each in pairs for x, t in each.items()})

    def check(self, backbones: Backbones) -> list[Backbone]:
        """Refuse a file that could not run, or would give wrong scores. Returns its backbones."""
        manifest = self.manifest
        found = [_backbone_of(branch, backbones) for branch in manifest.branches]
        shapes: Shapes = {}
        features = 0
        for prefix, branch, backbone in zip(_PREFIXES, manifest.branches, found, strict=False):
            backbone.check(graph := branch.graph)
            features += backbone.features(graph)
            shapes |= {prefix + x: shape for x, shape in backbone.learned_shapes(graph).items()}
        shapes |= OUTPUTS[manifest.output].shapes(manifest, features, self.tensors)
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
        return found

    @property
    def learned(self) -> list[Tensors]:
        """Each branch's adapter, or its own network. A frozen branch has no tensors."""
        first, joined = {}, {}
        for name, tensor in self.tensors.items():
            if name.startswith(_JOINED):
                joined[name.removeprefix(_JOINED)] = tensor
            elif not name.startswith("head."):
                first[name] = tensor
        return [first, joined] if self.manifest.joined else [first]

    def head(self) -> Head:
        return OUTPUTS[self.manifest.output](self.manifest, self.tensors)


def _backbone_of(branch: Branch, backbones: Backbones) -> Backbone:
    digest = branch.graph.backbone
    if branch.backbone and digest not in backbones:
        raise BadTaskFile(
            f"The task was trained on another backbone: {branch.backbone.name!r} ({digest[:12]}), "
            "which is not built in. Name it with --backbone, or train the task again."
        )
    return backbones[digest]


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
    # The manifest is a string in the header, where any character may be written as an escape.
    if (
        sum(map(header.count, (b"[", b"{", b",", b"\\u002", b"\\u005", b"\\u007")))
        > _MAX_HEADER_VALUES
    ):
        raise BadTaskFile(
            f"The task file's header holds over {_MAX_HEADER_VALUES:,} values. Train it again."
        )
    try:
        text = json.loads(header)["__metadata__"][_KEY]
        found = json.loads(text)["format"]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadTaskFile(
            "This is not a task file: it has no safetensors header with an auricle manifest. "
            "Make one with `auricle train`."
        ) from error
    if found not in FORMATS:
        raise BadTaskFile(
            f"The task file is in format {found!r:.20}, and this release reads formats 1 and 2. "
            "Upgrade auricle."
        )
    try:
        return Manifest.model_validate_json(text, strict=True)
    except ValidationError as error:
        raise BadTaskFile(
            f"The task file's manifest is not valid ({describe(error.errors())}). "
            "Upgrade auricle if a later release made it, or train it again."
        ) from error

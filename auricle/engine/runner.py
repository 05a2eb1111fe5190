"""What the engine asks of a device, and how a device is chosen."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.defaults import Precision
from auricle.errors import BadSetting
from auricle.model.checkpoint import Checkpoint
from auricle.task.manifest import Graph

MAX_GRAPHS = 8

Stacked = Sequence[NDArray[Any]]


class FloatGraph(Graph):
    """The same graph with no layer in int8. It is not equal to the plain one."""


@dataclass(frozen=True, eq=False)
class Weights:
    """An adapter in the form that one runner reads."""

    tensors: list[Any] = field(repr=False)
    nbytes: int
    serial: int = field(default_factory=count().__next__)  # never reused, as an address can be


@dataclass(frozen=True)
class Row:
    spectrogram: Floats
    weights: Weights


class Runner(Protocol):
    device: str
    precision: str
    lanes: int  # passes that may run at once
    max_batch: int  # rows in one pass

    def prepare(self, graph: Graph) -> None:
        """Compile and warm the graph, unless it is ready."""

    def load(self, adapter: Stacked) -> Weights:
        """Convert a task file's six adapter tensors."""

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        """The pooled features of each row."""


def open_runner(checkpoint: Checkpoint, device: str, precision: Precision) -> Runner:
    device = choose_device(device)
    if device == "cpu":
        from auricle.engine.openvino.runner import CpuRunner

        return CpuRunner(checkpoint, precision)
    from auricle.engine.cuda import CudaRunner

    return CudaRunner(checkpoint, device, precision)


def choose_device(device: str) -> str:
    if device == "cpu":
        return device
    if device == "auto":
        return "cuda" if _gpus() else "cpu"
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise BadSetting(f"{device!r} is not a device. Use auto, cpu, cuda or cuda:N.")
    if int(index or 0) >= _gpus():
        raise BadSetting(
            f"PyTorch finds no device {device}. Check its driver, or use --device cpu."
        )
    return device


def _gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0  # with no driver, skip the seconds that importing torch takes
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0

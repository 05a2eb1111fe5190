"""What the engine asks of a device."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph

MAX_GRAPHS = 8  # that stay loaded, for each backbone


@dataclass(frozen=True, eq=False)
class Weights:
    """A task's inputs to its graph, in the form that one runner reads."""

    tensors: list[Any] = field(repr=False)
    nbytes: int
    serial: int = field(default_factory=count().__next__)  # never reused, as an address can be


@dataclass(frozen=True)
class Row:
    spectrogram: Floats
    weights: Weights


class Runner(Protocol):
    """One backbone on one device."""

    precision: str  # the lowest that it serves in
    scales: str | None  # names the int8 scales. Without any, it cannot run an int8 graph

    def prepare(self, graph: Graph) -> None:
        """Compile and warm the graph, unless it is ready."""

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights: ...

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        """The pooled features of each row."""


class Device(Protocol):
    name: str
    precision: str  # of the built-in backbones
    lanes: int  # passes that may run at once
    max_batch: int  # rows in one pass
    fault: str | None  # why it can run nothing more until the process restarts

    def runner(self, backbone: Backbone) -> Runner: ...

"""What the engine asks of a device."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph
from auricle.engine.cache import GraphCache, Prepared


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

    def prepare(self, graph: Graph) -> Prepared:
        """Compile and warm the graph, unless it is ready. It stays so while the result is held."""

    def arithmetic(self, graph: Graph) -> str:
        """The precision that a prepared graph runs in."""

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights: ...

    def run(self, graph: Graph, rows: Sequence[Row], *, aside: bool = False) -> Sequence[Floats]:
        """The pooled features of each row. `aside` leaves half of a CPU lane's threads free."""


class Device(Protocol):
    name: str
    precision: str  # the lowest that it serves in
    floats: str  # what a task runs in unless it was measured in int8
    graphs: GraphCache[Any]
    lanes: int  # passes that may run at once
    max_batch: int  # rows in one pass
    fault: str | None  # why it can run nothing more until the process restarts

    def runner(self, backbone: Backbone) -> Runner: ...

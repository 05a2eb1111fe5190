"""The seam between auricle and whatever turns a spectrogram into features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from auricle.api.schema import Closed
from auricle.audio.front_end import Floats, FrontEnd
from auricle.model.profile import Profile, Purpose

if TYPE_CHECKING:
    from torch import Tensor, nn

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Tensors = dict[str, NDArray[Any]]
Shapes = dict[str, tuple[int, ...]]


class BackboneId(Closed):
    name: str = Field(max_length=200)
    digest: Digest


class Graph(Closed):
    """All that fixes a compiled graph. Tasks that agree on it share one, and can share a batch."""

    backbone: str  # its digest
    profile: Profile | None
    mels: int
    frames: int
    learned: bool  # each row brings weights of its task's own, such as an adapter
    int8: bool = False

    @property
    def name(self) -> str:
        if (profile := self.profile) is None:
            return f"{self.mels}x{self.frames}-standalone-{self.backbone}"
        numbers = (self.mels, self.frames), profile.stride, profile.pooled_blocks
        parts = ["x".join(map(str, part)) for part in numbers]
        kind = "adapter" if self.learned else "frozen"
        pooling = f"{profile.pooling}-loud" if profile.loud else profile.pooling
        return "-".join([self.backbone[:8], *parts, profile.attention, pooling, kind])


class Backbone(ABC):
    """A subclass says what its front end, shapes and weights are. Nothing else needs to know it.

    Only `load` and `run` may import torch, which a CPU server never holds in its memory.
    """

    name: str
    digest: str  # of its frozen weights
    tiny = False  # too small to gain from a second thread, a lower precision or a GPU

    # Its front end

    @abstractmethod
    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd: ...

    def fixed_windows_s(self, purpose: Purpose) -> Sequence[float] | None:
        """The lengths to choose from, where each is a graph of its own. None if any will do."""
        return None

    @property
    def fixed_rate(self) -> int | None:
        """The sample rate, if it was trained on audio at one."""
        return None

    def keeping_level(self, front_end: FrontEnd, quiet_db: float, loud_db: float) -> FrontEnd:
        """The front end for clips whose level matters, and whose peaks lie between these."""
        levels = {
            "level": "kept",
            "floor_db": round(front_end.floor_db + quiet_db),
            "centre_db": round(front_end.centre_db + (quiet_db + loud_db) / 2),
            "spread_db": round(front_end.spread_db + (loud_db - quiet_db) / 2),
        }
        return FrontEnd.model_validate(dict(front_end) | levels)

    # Its shapes

    @abstractmethod
    def profile(self, purpose: Purpose = "fast") -> Profile | None: ...

    def graph(self, front_end: FrontEnd, profile: Profile | None, *, learned: bool) -> Graph:
        return Graph(
            backbone=self.digest,
            profile=profile,
            mels=front_end.mels,
            frames=front_end.frames,
            learned=learned,
        )

    @abstractmethod
    def check(self, graph: Graph) -> None:
        """Raise `BadTaskFile` if it cannot run the graph."""

    @abstractmethod
    def features(self, graph: Graph) -> int:
        """The length of the vector that a window becomes."""

    def embedding(self, graph: Graph, features: Floats) -> NDArray[np.float64]:
        """What `/embed` gives for a window's features."""
        return features.astype(np.float64)

    # Its weights

    def learned_shapes(self, graph: Graph) -> Shapes:
        """The tensors, besides a head's, that a task with this graph has in its file."""
        return {}

    def inputs(self, graph: Graph, learned: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """A task's tensors, as the graph takes them after the spectrogram. It may have none."""
        return []

    def example_inputs(self, graph: Graph) -> list[NDArray[Any]]:
        shapes = self.learned_shapes(graph).items()
        return self.inputs(graph, {name: np.ones(shape, np.float16) for name, shape in shapes})

    @abstractmethod
    def load(self) -> "nn.Module":
        """The frozen network, in float32 on the CPU."""

    @abstractmethod
    def run(
        self,
        network: "nn.Module",
        graph: Graph,
        spectrograms: "Tensor",
        inputs: Sequence["Tensor"],
    ) -> "Tensor":
        """[B, mels, frames] -> [B, features]. Unless it is tiny, inputs may have a batch axis."""

"""What frozen transformers share: a profile, and a convolutional adapter beside each block."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, BackboneId, Graph, Shapes
from auricle.errors import BadTaskFile
from auricle.model.checkpoint import Checkpoint
from auricle.model.profile import Grid, Profile, Purpose, adapter_shapes

if TYPE_CHECKING:
    from torch import Tensor, nn

    from auricle.model.transformer import FrozenTransformer

MAX_TOKENS = 1300  # ten seconds in the paper's profile are 1,201
MAX_FEATURES = 2**18  # training makes up to 46,080 on the built-in backbones
FIXED_HOP_WINDOWS_S = (1, 2, 3, 5, 10)


class Transformer(Backbone):
    width: int
    neurons: int  # in a block's MLP
    depth: int

    def __init__(
        self, checkpoint: Checkpoint, digest: str, width: int, neurons: int, depth: int
    ) -> None:
        self.name, self.folder, self.digest = checkpoint.name, checkpoint.folder, digest
        self.width, self.neurons, self.depth = width, neurons, depth

    @property
    def id(self) -> BackboneId:
        return BackboneId(name=self.name, digest=self.digest)

    @abstractmethod
    def profile(self, purpose: Purpose = "fast") -> Profile: ...

    @abstractmethod
    def grid(self, graph: Graph) -> Grid: ...

    def check(self, graph: Graph) -> None:
        if (depth := profile_of(graph).depth) > self.depth:
            raise BadTaskFile(
                f"The task needs {depth} blocks, and the backbone has {self.depth}. Train it again."
            )
        if self.grid(graph).tokens > MAX_TOKENS:
            raise BadTaskFile(f"A window may make at most {MAX_TOKENS} tokens. Train it again.")
        if self.features(graph) > MAX_FEATURES:
            raise BadTaskFile(f"A branch may pool at most {MAX_FEATURES} features. Train it again.")

    def features(self, graph: Graph) -> int:
        return profile_of(graph).features(self.grid(graph), self.width, self.neurons)

    def embedding(self, graph: Graph, features: Floats) -> NDArray[np.float64]:
        """Rows are averaged, as vector indexes want few dimensions."""
        blocks = features.reshape(len(profile_of(graph).pooled_blocks), -1)
        rows = blocks[:, : self.grid(graph).rows * self.width].reshape(len(blocks), -1, self.width)
        return rows.mean(1, np.float64).ravel()

    def learned_shapes(self, graph: Graph) -> Shapes:
        if not graph.learned:
            return {}
        sites, shapes = 2 * profile_of(graph).depth, adapter_shapes(self.width)
        return {f"adapter.{name}": (sites, *shape) for name, shape in shapes.items()}

    def inputs(self, graph: Graph, learned: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """Each bottleneck's six tensors in turn."""
        stacks = [learned[x].astype(np.float16, copy=False) for x in self.learned_shapes(graph)]
        return [tensor for site in zip(*stacks, strict=True) for tensor in site]

    @abstractmethod
    def load(self) -> "FrozenTransformer": ...

    def run(
        self,
        network: "nn.Module",
        graph: Graph,
        spectrograms: "Tensor",
        inputs: Sequence["Tensor"],
    ) -> "Tensor":
        from auricle.model.adapter import bottlenecks

        return network(spectrograms, graph.profile, bottlenecks(inputs))


def profile_of(graph: Graph) -> Profile:
    assert graph.profile, "a manifest that names a backbone names a profile"
    return graph.profile

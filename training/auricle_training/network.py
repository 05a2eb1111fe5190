"""The frozen backbone with a convolutional adapter, as a training run uses it."""

import torch
from torch import Tensor, nn

from auricle.checkpoint import Checkpoint
from auricle.model.adapter import ConvAdapter, initial_adapter, unstack
from auricle.model.backbone import Backbone
from auricle.store.manifest import Graph
from auricle.store.task_file import TaskFile, Tensors
from auricle_training.body import Body


class OnBackbone(Body):
    """Holds the blocks that the graph runs, as yet in float32 on the CPU."""

    def __init__(self, checkpoint: Checkpoint, graph: Graph, device: str) -> None:
        self.profile = profile = graph.profile
        super().__init__(device, profile.features(graph.grid, checkpoint.width), graph.grid.tokens)
        with torch.random.fork_rng([]):  # timm draws weights before it loads them
            self.backbone = Backbone.load(checkpoint.folder)
        del self.backbone.blocks[profile.depth :]


class Network(OnBackbone):
    def __init__(
        self, checkpoint: Checkpoint, graph: Graph, device: str, earlier: TaskFile | None = None
    ) -> None:
        super().__init__(checkpoint, graph, device)
        self.backbone.to(self.dtype)
        adapter = initial_adapter(graph.profile.depth, checkpoint.width)
        if earlier and earlier.adapter:
            adapter = [torch.tensor(stack).float() for stack in earlier.adapter]
        self.adapter = nn.ParameterList(adapter)
        self.to(self.device)

    def forward(self, spectrograms: Tensor) -> Tensor:
        weights = unstack([stack.to(self.dtype) for stack in self.adapter])
        return self.backbone.forward(spectrograms.to(self.dtype), self.profile, weights)

    def settle(self) -> Tensors:
        tensors = {}
        for name, stack in zip(ConvAdapter._fields, self.adapter, strict=True):
            stack.data.copy_(rounded := stack.data.half())
            tensors[f"adapter.{name}"] = rounded.cpu().numpy()
        return tensors

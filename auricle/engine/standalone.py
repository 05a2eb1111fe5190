"""Runs standalone tasks, on the CPU whatever the server's device: they are too small for a GPU.

The whole network's weights are inputs, as an adapter's are, so a swap compiles nothing.
"""

from collections.abc import Sequence

import numpy as np

from auricle.audio.front_end import Floats
from auricle.engine.cache import Cache
from auricle.engine.graph_files import sls_graph_file
from auricle.engine.lanes import Lanes
from auricle.engine.openvino import ov
from auricle.engine.runner import MAX_GRAPHS, Row, Stacked, Weights
from auricle.store.manifest import SlsGraph


class StandaloneRunner:
    precision = "fp32"  # at this size bf16 saves a tenth, and more threads no more than that

    def __init__(self, lanes: int) -> None:
        self._count = lanes
        self._graphs: Cache[Lanes] = Cache(MAX_GRAPHS)

    def prepare(self, graph: SlsGraph) -> Lanes:
        return self._graphs.get(graph, lambda: self._compile(graph))

    def load(self, network: Stacked) -> Weights:
        arrays = [tensor.astype(np.float32) for tensor in network]
        tensors = [ov.Tensor(array, shared_memory=True) for array in arrays]
        return Weights(tensors, sum(array.nbytes for array in arrays))

    def run(self, graph: SlsGraph, rows: Sequence[Row]) -> Sequence[Floats]:
        return list(map(self.prepare(graph).run, rows))

    def _compile(self, graph: SlsGraph) -> Lanes:
        core = ov.Core()
        return Lanes(
            core,
            core.read_model(sls_graph_file(graph)),
            self._count,
            INFERENCE_NUM_THREADS=self._count,
            INFERENCE_PRECISION_HINT=ov.Type.f32,
        )

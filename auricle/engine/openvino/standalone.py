"""Runs standalone tasks, on the CPU whatever the server's device: they are too small for a GPU.

The whole network's weights are inputs, as an adapter's are, so a swap compiles nothing.
"""

import queue
from collections.abc import Sequence

from auricle.audio.front_end import Floats
from auricle.engine.cache import Cache
from auricle.engine.openvino.fold import fold_norms
from auricle.engine.openvino.graph_files import sls_graph_file
from auricle.engine.openvino.runner import Request
from auricle.engine.openvino.runtime import core, ov
from auricle.engine.runner import MAX_GRAPHS, Row, Weights
from auricle.task.file import Tensors
from auricle.task.manifest import SlsGraph


class StandaloneRunner:
    precision = "fp32"  # at this size bf16 saves a tenth, and more threads no more than that

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._graphs: Cache[queue.SimpleQueue[Request]] = Cache(MAX_GRAPHS)

    def prepare(self, graph: SlsGraph) -> queue.SimpleQueue[Request]:
        return self._graphs.get(graph, lambda: self._compile(graph))

    def load(self, network: Tensors) -> Weights:
        arrays = fold_norms(network).values()
        tensors = [ov.Tensor(array, shared_memory=True) for array in arrays]
        return Weights(tensors, sum(array.nbytes for array in arrays))

    def run(self, graph: SlsGraph, rows: Sequence[Row]) -> Sequence[Floats]:
        free = self.prepare(graph)
        request = free.get()
        try:
            return list(map(request.run, rows))
        finally:
            free.put(request)

    def _compile(self, graph: SlsGraph) -> queue.SimpleQueue[Request]:
        config = {
            "NUM_STREAMS": self._lanes,
            "INFERENCE_NUM_THREADS": self._lanes,
            "INFERENCE_PRECISION_HINT": ov.Type.f32,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(sls_graph_file(graph), "CPU", config)
        free: queue.SimpleQueue[Request] = queue.SimpleQueue()
        for _ in range(self._lanes):
            free.put(Request(compiled))
        return free

"""The CPU runner: OpenVINO graphs that take the adapter's weights as inputs."""

import queue
from collections.abc import Sequence

import numpy as np

from auricle.audio.front_end import Floats
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.openvino.graph_files import graph_file, scales_file
from auricle.engine.openvino.runtime import core, ops, ov
from auricle.engine.runner import MAX_GRAPHS, FloatGraph, Row, Stacked, Weights
from auricle.errors import BadSetting
from auricle.model.checkpoint import Checkpoint
from auricle.task.manifest import Graph

_THREADS_PER_LANE = 4


class Request:
    """One graph's buffers, for one row at a time."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        self._bound: Weights | None = None  # the request points into its memory
        for tensor in self._request.input_tensors:
            tensor.data[:] = 0
        self._request.infer()
        self._spectrogram = self._request.get_input_tensor(0).data

    def run(self, row: Row) -> Floats:
        self._bind(row)
        return self._request.infer()[0][0]

    def start(self, row: Row) -> None:
        self._bind(row)
        self._request.start_async()

    def result(self) -> Floats:
        self._request.wait()
        return self._request.get_output_tensor().data[0].copy()

    def _bind(self, row: Row) -> None:
        if row.weights is not self._bound:
            self._request.set_input_tensors(dict(enumerate(row.weights.tensors, start=1)))
            self._bound = row.weights
        self._spectrogram[0] = row.spectrogram


class _Lane:
    """A few threads. Sharing a lone row answers soonest, and a row each does the most."""

    def __init__(self, wide: ov.CompiledModel, narrow: ov.CompiledModel, threads: int) -> None:
        self._wide = Request(wide)
        self._narrow = [Request(narrow) for _ in range(threads)]

    def run(self, rows: Sequence[Row]) -> Sequence[Floats]:
        if len(rows) <= len(self._narrow) / 2:
            return list(map(self._wide.run, rows))
        for request, row in zip(self._narrow, rows, strict=False):
            request.start(row)
        return [request.result() for request in self._narrow[: len(rows)]]


class CpuRunner:
    device = "cpu"

    def __init__(self, checkpoint: Checkpoint, precision: Precision) -> None:
        self._checkpoint = checkpoint
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision: str = self._choose(precision, has_bf16)
        # What the adapters, attention and the residual stream run in.
        self._float = ov.Type.bf16 if has_bf16 and self.precision != "fp32" else ov.Type.f32
        _, threads = core.get_property("CPU", "RANGE_FOR_STREAMS")
        self.lanes: int = max(1, threads // _THREADS_PER_LANE)
        self.max_batch: int = threads // self.lanes
        self._graphs: Cache[queue.SimpleQueue[_Lane]] = Cache(MAX_GRAPHS)
        self._cast = self._compile_cast()

    def prepare(self, graph: Graph) -> None:
        self._lanes(graph)

    def load(self, adapter: Stacked) -> Weights:
        stacks = [self._to_float(stack) for stack in adapter]
        tensors = [
            ov.Tensor(site, list(site.shape), self._float)
            for sites in zip(*stacks, strict=True)
            for site in sites
        ]
        return Weights(tensors, sum(stack.nbytes for stack in stacks))

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        lanes = self._lanes(graph)
        lane = lanes.get()
        try:
            return lane.run(rows)
        finally:
            lanes.put(lane)

    def _choose(self, wanted: Precision, has_bf16: bool) -> str:
        obstacles = {
            "int8": None,
            "bf16": None if has_bf16 else "this CPU has no bf16",
            "fp32": None,
        }
        if not scales_file(self._checkpoint).exists():
            obstacles["int8"] = f"there are no int8 scales for {self._checkpoint.name!r}"
        elif not int8_is_exact():
            obstacles["int8"] = "this CPU has no VNNI, so int8 sums overflow"
        if wanted == "auto":
            return next(name for name, obstacle in obstacles.items() if obstacle is None)
        if obstacles[wanted]:
            raise BadSetting(f"Cannot run in {wanted}: {obstacles[wanted]}. Use --precision auto.")
        return wanted

    def _compile_cast(self) -> ov.CompiledModel:
        x = ops.parameter([-1], np.float16)
        model = ov.Model([ops.convert(x, self._float)], [x])
        config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": self._float}
        return core.compile_model(model, "CPU", config)

    def _to_float(self, stack: np.ndarray) -> np.ndarray:
        """Numpy has no bf16, and is slow at float16. The result holds the bits of the new type."""
        request = self._cast.create_infer_request()
        request.infer(stack.astype(np.float16, copy=False).ravel(), share_inputs=True)
        return np.array(request.get_output_tensor().data).reshape(stack.shape)

    def _lanes(self, graph: Graph) -> queue.SimpleQueue[_Lane]:
        return self._graphs.get(graph, lambda: self._compile(graph))

    def _compile(self, graph: Graph) -> queue.SimpleQueue[_Lane]:
        int8 = self.precision == "int8" and not isinstance(graph, FloatGraph)
        scales = scales_file(self._checkpoint) if int8 else None
        model = core.read_model(graph_file(self._checkpoint, graph, scales))
        steps = ov.preprocess.PrePostProcessor(model)
        for index in range(1, len(model.inputs)):
            steps.input(index).tensor().set_element_type(self._float)
        config = {
            "INFERENCE_PRECISION_HINT": self._float,
            "ENABLE_CPU_PINNING": False,  # a lone row runs on its caller's thread
            "PERFORMANCE_HINT": "LATENCY",
        }
        model = steps.build()

        def compiled(streams: int) -> ov.CompiledModel:
            return core.compile_model(model, "CPU", config | {"NUM_STREAMS": streams})

        wide, narrow = compiled(self.lanes), compiled(self.lanes * self.max_batch)
        lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for _ in range(self.lanes):
            lanes.put(_Lane(wide, narrow, self.max_batch))
        return lanes


def int8_is_exact() -> bool:
    """Older CPUs sum pairs of int8 products in 16 bits. Try the largest product and see."""
    x = ops.parameter([16, 64], np.float32)
    low, high, step = np.float32(0), np.float32(1), np.float32(1 / 127)
    weight = ops.multiply(ops.convert(np.full((64, 64), 127, np.int8), np.float32), step)
    product = ops.matmul(ops.fake_quantize(x, low, high, low, high, 256), weight, False, True)
    compiled = core.compile_model(ov.Model([product], [x]), "CPU")
    return np.allclose(compiled(np.ones((16, 64), np.float32))[0], 64, rtol=0.02)

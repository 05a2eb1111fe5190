"""The CPU runner: OpenVINO graphs that take a task's weights as inputs."""

import queue
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.openvino.graph_files import graph_file, scales_file, scales_name
from auricle.engine.openvino.runtime import core, ops, ov
from auricle.engine.runner import MAX_GRAPHS, Row, Weights
from auricle.errors import BadSetting

_THREADS_PER_LANE = 4
# An int8 graph's rounding is then done as it is written, and its products are summed in floats.
_SIMULATE = {"LP_TRANSFORMS_MODE": False, "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}


class _Request:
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

    def __init__(self, wide: _Request, narrow: Sequence[_Request]) -> None:
        self._wide, self._narrow = wide, narrow

    def run(self, rows: Sequence[Row]) -> Sequence[Floats]:
        if not self._narrow or len(rows) <= len(self._narrow) / 2:
            return list(map(self._wide.run, rows))
        for request, row in zip(self._narrow, rows, strict=False):
            request.start(row)
        return [request.result() for request in self._narrow[: len(rows)]]


class Cpu:
    name = "cpu"
    fault: str | None = None

    def __init__(self, precision: Precision) -> None:
        self._precision, self.precision = precision, _choose(precision, has_scales=True)
        _, threads = core.get_property("CPU", "RANGE_FOR_STREAMS")
        self.lanes: int = max(1, threads // _THREADS_PER_LANE)
        self.max_batch: int = threads // self.lanes

    def runner(self, backbone: Backbone) -> "CpuRunner":
        if backbone.tiny:
            return CpuRunner(backbone, "fp32", self.lanes, threads=1)
        return CpuRunner(backbone, self._precision, self.lanes, self.max_batch)


class CpuRunner:
    def __init__(self, backbone: Backbone, precision: Precision, lanes: int, threads: int) -> None:
        """`threads` is for each lane."""
        self._backbone, self._lane_count, self._threads = backbone, lanes, threads
        self.scales = scales_name(scales_file(backbone))
        self.precision: str = _choose(precision, has_scales=bool(self.scales))
        # What the adapters, attention and the residual stream run in.
        self._float = ov.Type.bf16 if _has_bf16() and self.precision != "fp32" else ov.Type.f32
        self._graphs: Cache[queue.SimpleQueue[_Lane]] = Cache(MAX_GRAPHS)

    def prepare(self, graph: Graph) -> None:
        self._lanes(graph)

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights:
        if not inputs:
            return Weights([], 0)
        flat = self._to_float(np.concatenate([x.ravel() for x in inputs]))
        parts = np.split(flat, np.cumsum([x.size for x in inputs[:-1]], dtype=int))
        tensors = [
            ov.Tensor(part, list(x.shape), self._float)
            for part, x in zip(parts, inputs, strict=True)
        ]
        return Weights(tensors, flat.nbytes)

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        lanes = self._lanes(graph)
        lane = lanes.get()
        try:
            return lane.run(rows)
        finally:
            lanes.put(lane)

    def _to_float(self, flat: NDArray[Any]) -> NDArray[Any]:
        """Numpy has no bf16, and is slow at float16. The result holds the bits of the new type."""
        request = _cast(flat.dtype, self._float).create_infer_request()
        request.infer(flat, share_inputs=True)
        return np.array(request.get_output_tensor().data)

    def _lanes(self, graph: Graph) -> queue.SimpleQueue[_Lane]:
        return self._graphs.get(graph, lambda: self._compile(graph))

    def _compile(self, graph: Graph) -> queue.SimpleQueue[_Lane]:
        scales = scales_file(self._backbone) if graph.int8 else None
        model = core.read_model(graph_file(self._backbone, graph, scales))
        steps = ov.preprocess.PrePostProcessor(model)
        for index in range(1, len(model.inputs)):
            steps.input(index).tensor().set_element_type(self._float)
        model = steps.build()
        config = {
            "INFERENCE_PRECISION_HINT": self._float,
            "ENABLE_CPU_PINNING": False,  # a lone row runs on its caller's thread
            "PERFORMANCE_HINT": "LATENCY",
        }
        if graph.int8 and not int8_is_exact():
            config |= _SIMULATE
        if self._threads == 1:
            config["INFERENCE_NUM_THREADS"] = self._lane_count

        def requests(streams: int) -> list[_Request]:
            compiled = core.compile_model(model, "CPU", config | {"NUM_STREAMS": streams})
            return [_Request(compiled) for _ in range(streams)]

        narrow = requests(self._lane_count * self._threads) if self._threads > 1 else []
        lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for index, wide in enumerate(requests(self._lane_count)):
            lanes.put(_Lane(wide, narrow[index :: self._lane_count]))
        return lanes


def _choose(wanted: Precision, *, has_scales: bool) -> str:
    if wanted == "bf16" and not _has_bf16():
        raise BadSetting("Cannot run in bf16: this CPU has no bf16. Use --precision auto.")
    if wanted in ("bf16", "fp32"):
        return wanted
    if has_scales and (wanted == "int8" or int8_is_exact()):
        return "int8"
    return "bf16" if _has_bf16() else "fp32"


def _has_bf16() -> bool:
    return "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def _cast(source: np.dtype, target: ov.Type) -> ov.CompiledModel:
    x = ops.parameter([-1], source)
    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": target}
    return core.compile_model(ov.Model([ops.convert(x, target)], [x]), "CPU", config)


@cache
def int8_is_exact() -> bool:
    """Older CPUs sum pairs of int8 products in 16 bits. Try the largest product and see."""
    x = ops.parameter([16, 64], np.float32)
    low, high, step = np.float32(0), np.float32(1), np.float32(1 / 127)
    weight = ops.multiply(ops.convert(np.full((64, 64), 127, np.int8), np.float32), step)
    product = ops.matmul(ops.fake_quantize(x, low, high, low, high, 256), weight, False, True)
    compiled = core.compile_model(ov.Model([product], [x]), "CPU")
    return np.allclose(compiled(np.ones((16, 64), np.float32))[0], 64, rtol=0.02)

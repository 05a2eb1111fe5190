"""The CPU runner: OpenVINO graphs that take a task's weights as inputs."""

import logging
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph
from auricle.defaults import Precision
from auricle.engine.cache import GraphCache
from auricle.engine.openvino.compiled import LATENCY, Compiled
from auricle.engine.openvino.graph_files import graph_file, scales_file, scales_name
from auricle.engine.openvino.precision import TYPES, choose_floats, int8_is_exact, serves_int8
from auricle.engine.openvino.runtime import core, ops, ov
from auricle.engine.runner import Row, Weights
from auricle.engine.threads import thread_count

_THREADS_PER_LANE = 4
_GRAPH_BYTES_PER_THREAD = 768 * 2**20  # about ten graphs of ViT-S: each thread has a stream of each
# An int8 graph's rounding is then done as it is written, and its products are summed in floats.
_SIMULATE = {"LP_TRANSFORMS_MODE": False, "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
_FP16_TOLERANCE = 0.01  # the RMS of the features' error, which is what bf16 makes

_log = logging.getLogger("auricle")
_compiling = threading.Lock()  # so that compiles leave cores to the graphs that are loaded


class Cpu:
    name = "cpu"
    fault: str | None = None

    def __init__(
        self, precision: Precision, graph_bytes: int | None = None, *, bulk: bool = False
    ) -> None:
        self.bulk = bulk
        self.floats, self._int8 = choose_floats(precision), serves_int8(precision)
        self.precision = "int8" if self._int8 else self.floats
        cores = _cores_used(thread_count())
        self.lanes: int = max(1, cores // _THREADS_PER_LANE)
        self.max_batch: int = cores // self.lanes
        graph_bytes = graph_bytes or _GRAPH_BYTES_PER_THREAD * max(cores, _THREADS_PER_LANE)
        self.graphs: GraphCache[Compiled] = GraphCache(graph_bytes)

    def runner(self, backbone: Backbone) -> "CpuRunner":
        if backbone.tiny:
            return CpuRunner(backbone, self, floats="fp32", int8=False, threads=1)
        return CpuRunner(
            backbone, self, floats=self.floats, int8=self._int8, threads=self.max_batch
        )


class CpuRunner:
    def __init__(
        self, backbone: Backbone, cpu: Cpu, *, floats: str, int8: bool, threads: int
    ) -> None:
        """`threads` is for each lane."""
        self._backbone, self._cpu, self._floats, self._threads = backbone, cpu, floats, threads
        self.scales = scales_name(scales_file(backbone))
        self.precision: str = "int8" if int8 and self.scales else floats
        self._unfit_for_fp16: set[Graph] = set()

    def prepare(self, graph: Graph) -> Compiled:
        return self._cpu.graphs.get(graph, lambda: self._compile(graph))

    def arithmetic(self, graph: Graph) -> str:
        if graph.int8:
            return "int8"
        return "fp32" if graph in self._unfit_for_fp16 else self._floats

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights:
        if not inputs:
            return Weights([], 0)
        flat = self._to_float(np.concatenate([x.ravel() for x in inputs]))
        parts = np.split(flat, np.cumsum([x.size for x in inputs[:-1]], dtype=int))
        tensors = [
            ov.Tensor(part, list(x.shape), TYPES[self._floats])
            for part, x in zip(parts, inputs, strict=True)
        ]
        return Weights(tensors, flat.nbytes)

    def run(self, graph: Graph, rows: Sequence[Row], *, aside: bool = False) -> Sequence[Floats]:
        return self.prepare(graph).run(rows, aside=aside)

    def _to_float(self, flat: NDArray[Any]) -> NDArray[Any]:
        """Numpy has no bf16, and is slow at float16. The result holds the bits of the new type."""
        request = _cast(flat.dtype, TYPES[self._floats]).create_infer_request()
        request.infer(flat, share_inputs=True)
        return np.array(request.get_output_tensor().data)

    def _compile(self, graph: Graph) -> Compiled:
        scales = scales_file(self._backbone) if graph.int8 else None
        file = graph_file(self._backbone, graph, scales)
        with _compiling:
            model = core.read_model(file)
            steps = ov.preprocess.PrePostProcessor(model)
            for index in range(1, len(model.inputs)):
                steps.input(index).tensor().set_element_type(TYPES[self._floats])
            model, floats = steps.build(), self._floats
            if floats == "fp16" and not self._is_right_in_fp16(graph, model):
                _log.info("The graph %s is not right in fp16, so it runs in fp32.", graph.name)
                self._unfit_for_fp16.add(graph)
                floats = "fp32"
            config, cpu = _config(graph, floats), self._cpu
            return Compiled(model, config, cpu.lanes, self._threads, bulk=cpu.bulk)

    def _is_right_in_fp16(self, graph: Graph, model: ov.Model) -> bool:
        """It has a far smaller range than bf16, and a transformer has a few huge activations."""
        weights = self.load([np.zeros_like(x) for x in self._backbone.example_inputs(graph)])
        noise = np.random.default_rng(0).standard_normal((graph.mels, graph.frames), np.float32)
        quiet = np.full_like(noise, -1.5)  # near the floor of a spectrogram
        click = np.where(np.arange(graph.frames) == 0, np.float32(2), quiet)
        rows = [Row(spectrogram, weights) for spectrogram in (noise, quiet, click)]
        half, full = (
            np.stack(Compiled(model, _config(graph, floats), lanes=1, threads=1).run(rows))
            for floats in ("fp16", "fp32")
        )
        return bool(np.sqrt(np.square(half - full).mean(1)).max() <= _FP16_TOLERANCE)


def _config(graph: Graph, floats: str) -> dict[str, Any]:
    simulated = graph.int8 and not int8_is_exact()
    return {"INFERENCE_PRECISION_HINT": TYPES[floats], **(_SIMULATE if simulated else {})}


def _cores_used(threads: int) -> int:
    """OpenVINO may take fewer: for latency, it leaves out each core's second hardware thread."""
    x = ops.parameter([1], np.float32)
    config = {**LATENCY, "NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads}
    compiled = core.compile_model(ov.Model([ops.relu(x)], [x]), "CPU", config)
    return compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")


@cache
def _cast(source: np.dtype, target: ov.Type) -> ov.CompiledModel:
    x = ops.parameter([-1], source)
    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": target}
    return core.compile_model(ov.Model([ops.convert(x, target)], [x]), "CPU", config)

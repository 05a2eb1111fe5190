"""The CUDA runner: PyTorch in CUDA graphs, where each row of a batch has its own task's weights.

On the device "cpu" the same batches run eagerly, which is how the logic is tested.
"""

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph
from auricle.defaults import Precision
from auricle.engine.cache import GraphCache
from auricle.engine.cuda.capture import CAPTURE_THREAD, graph_pool
from auricle.engine.runner import Row, Weights
from auricle.errors import BadSetting, Unavailable

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
GRAPH_BYTES = 4 * 2**30
_CAPTURE_BYTES = 4 * 2**20  # allowed for what the driver keeps of one capture
_DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}
# The driver's and cuBLAS's own allocations fail with these, and the device goes on working.
_OUT_OF_MEMORY = "CUDA error: out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"

Forward = Callable[[Tensor, Tensor], Tensor]  # spectrograms and flat weights -> features, by row

_log = logging.getLogger("auricle")
# vmap warns of a loop in average pooling, which launches no kernel.
warnings.filterwarnings("ignore", ".*batching rule for aten::as_strided_")


class Gpu:
    lanes = 1
    max_batch = BATCH_SIZES[-1]

    def __init__(self, name: str, precision: Precision, graph_bytes: int | None = None) -> None:
        self.name, self.device = name, torch.device("cuda:0" if name == "cuda" else name)
        self.precision = self.floats = _choose(precision, self.device)
        self.fault: str | None = None
        self.graphs: GraphCache[Passes] = GraphCache(graph_bytes or GRAPH_BYTES)
        self.pool = graph_pool(self.device)

    def runner(self, backbone: Backbone) -> "CudaRunner":
        return CudaRunner(backbone, self)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around all work on the device. Most CUDA errors last until the process ends."""
        if self.fault:
            raise Unavailable(self.fault)
        try:
            with torch.cuda.device(self.device.index if self.device.type == "cuda" else -1):
                yield
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            if isinstance(error, torch.OutOfMemoryError) or cause.startswith(_OUT_OF_MEMORY):
                raise Unavailable(
                    f"The GPU {self.name} is out of memory. Lower --cache-mb or --graph-cache-mb, "
                    "or stop what else uses it."
                ) from error
            if not cause.startswith("CUDA error"):  # as both CUDA's and cuBLAS's begin
                raise
            self.fault = f"The GPU {self.name} has failed ({cause}). Restart the server."
            _log.error("%s", self.fault, exc_info=error)
            raise Unavailable(self.fault) from error


class CudaRunner:
    def __init__(self, backbone: Backbone, gpu: Gpu) -> None:
        self.precision = "fp32" if backbone.tiny else gpu.precision
        self.scales: str | None = None
        self._backbone, self._gpu, self._dtype = backbone, gpu, _DTYPES[self.precision]
        network = backbone.load()
        with gpu.in_use():
            self._network = network.to(gpu.device, self._dtype)

    def arithmetic(self, graph: Graph) -> str:
        return self.precision

    def prepare(self, graph: Graph) -> "Passes":
        return self._gpu.graphs.get(graph, lambda: self._passes(graph))

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights:
        """They stay on the device for as long as their task is loaded."""
        flat = np.concatenate([np.empty(0, np.float16), *(x.ravel() for x in inputs)])
        with self._gpu.in_use():
            tensor = torch.from_numpy(flat).to(self._gpu.device).to(self._dtype)
        return Weights([tensor], tensor.nbytes)

    def run(self, graph: Graph, rows: Sequence[Row], *, aside: bool = False) -> Sequence[Floats]:
        return self.prepare(graph).run(rows)

    def _passes(self, graph: Graph) -> "Passes":
        backbone, dtype = self._backbone, self._dtype
        shapes = [x.shape for x in backbone.example_inputs(graph)]
        sizes = [math.prod(shape) for shape in shapes]
        run = partial(backbone.run, self._network, graph)

        def forward(spectrograms: Tensor, weights: Tensor) -> Tensor:
            parts = weights.split(sizes, 1) if sizes else ()
            inputs = [x.unflatten(1, shape) for x, shape in zip(parts, shapes, strict=True)]
            if not backbone.tiny:
                return run(spectrograms.to(dtype), inputs)
            # It takes one set of weights, so each row is a batch of its own. vmap cannot do that
            # with every fused attention kernel.
            with sdpa_kernel(SDPBackend.MATH):
                return torch.vmap(run)(spectrograms[:, None], inputs)[:, 0]

        capture = partial(_Pass, self._gpu, forward, graph, sum(sizes), dtype)
        floats = graph.mels * graph.frames + backbone.features(graph)
        return Passes(capture, sum(sizes) * dtype.itemsize + 4 * floats)


class Passes:
    """One graph at each batch size that has been needed. `nbytes` is what all sizes would take.

    No request waits for a larger size. It is captured meanwhile, and the rows run in parts.
    """

    def __init__(self, capture: Callable[[int], "_Pass"], row_bytes: int) -> None:
        self.nbytes = sum(size * row_bytes + _CAPTURE_BYTES for size in BATCH_SIZES)
        self._capture = capture
        self._ready = {1: CAPTURE_THREAD.submit(capture, 1).result()}
        self._asked: dict[int, Future[None]] = {}

    def run(self, rows: Sequence[Row]) -> list[Floats]:
        wanted = next(size for size in BATCH_SIZES if size >= len(rows))
        if wanted not in self._ready and wanted not in self._asked:
            self._asked[wanted] = CAPTURE_THREAD.submit(self._add, wanted)
        ready = [size for size in BATCH_SIZES if size in self._ready]
        size = next((size for size in ready if size >= len(rows)), ready[-1])
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return [features for part in parts for features in self._ready[size].run(part)]

    def captured_sizes(self) -> list[int]:
        """Waits for the captures that are under way."""
        for future in list(self._asked.values()):
            future.result()
        return sorted(self._ready)

    def _add(self, size: int) -> None:
        try:
            self._ready[size] = self._capture(size)
        except (Unavailable, RuntimeError) as error:
            _log.error("Batches of %d will run in parts. %s", size, error)


class _Pass:
    """One graph at one batch size, with the buffers that it reads."""

    def __init__(
        self, gpu: Gpu, forward: Forward, graph: Graph, weights: int, dtype: torch.dtype, size: int
    ) -> None:
        self._gpu, shape = gpu, (size, graph.mels, graph.frames)
        with gpu.in_use():
            self._staged = torch.zeros(shape, pin_memory=gpu.device.type == "cuda")
            self._spectrograms = torch.zeros(shape, device=gpu.device)
            self._weights = torch.zeros(size, weights, dtype=dtype, device=gpu.device)
            self._replay = gpu.pool.capture(partial(forward, self._spectrograms, self._weights))

    def run(self, rows: Sequence[Row]) -> Floats:
        # Spare rows keep what an earlier pass left there. Rows do not affect each other.
        count = len(rows)
        with self._gpu.pool.lock, self._gpu.in_use():
            torch.stack([row.weights.tensors[0] for row in rows], out=self._weights[:count])
            np.stack([row.spectrogram for row in rows], out=self._staged.numpy()[:count])
            self._spectrograms[:count].copy_(self._staged[:count], non_blocking=True)
            return self._replay()[:count].cpu().numpy()


def _choose(wanted: Precision, device: torch.device) -> str:
    if wanted == "int8":
        raise BadSetting("int8 is for CPUs. On a GPU, use --precision auto, bf16 or fp32.")
    # Before compute capability 8, PyTorch emulates bf16.
    native = device.type != "cuda" or torch.cuda.get_device_capability(device)[0] >= 8
    if wanted == "bf16" and not native:
        raise BadSetting("Cannot run in bf16: this GPU only emulates it. Use --precision auto.")
    return "bf16" if native and wanted != "fp32" else "fp32"

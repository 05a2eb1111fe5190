"""The CUDA runner: PyTorch, CUDA graphs, and a bank of adapters from which each row takes its own.

Without CUDA the same batches run eagerly, which is how the logic is tested.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.runner import MAX_GRAPHS, Row, Runner, Weights
from auricle.errors import BadSetting

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
SLOTS = 128

Shapes = tuple[tuple[int, ...], ...]
Forward = Callable[[Tensor, Tensor], Tensor]  # spectrograms and slots -> features


class Gpu:
    lanes = 1

    def __init__(self, name: str, precision: Precision, slots: int = SLOTS) -> None:
        if precision == "int8":
            raise BadSetting("int8 is for CPUs. On a GPU, use --precision auto, bf16 or fp32.")
        self.name, self.slots = name, slots
        self.precision = "fp32" if precision == "fp32" else "bf16"
        self.dtype = torch.float32 if precision == "fp32" else torch.bfloat16
        self.max_batch = min(BATCH_SIZES[-1], slots)  # so that no row evicts another of its pass
        self.lock = threading.Lock()  # nothing else may use the device during a capture

    def runner(self, backbone: Backbone) -> Runner:
        if backbone.tiny:
            from auricle.engine.openvino.runner import CpuRunner

            return CpuRunner(backbone, "fp32", self.lanes, threads=1)
        return CudaRunner(backbone, self)

    def zeros(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        return torch.zeros(shape, dtype=dtype or self.dtype, device=self.name)


class Bank:
    """Tasks' weights at fixed addresses on the device, so that a captured graph can read any."""

    def __init__(self, shapes: Shapes, gpu: Gpu) -> None:
        self._shapes, self._sizes = shapes, [math.prod(shape) for shape in shapes]
        self._rows = gpu.zeros(gpu.slots, sum(self._sizes))
        self._slots: OrderedDict[int, int] = OrderedDict()  # least recently used first

    def slot(self, weights: Weights) -> int:
        if weights.serial not in self._slots:
            full = len(self._slots) == len(self._rows)
            slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
            self._slots[weights.serial] = slot
            (self._rows[slot],) = weights.tensors
        self._slots.move_to_end(weights.serial)
        return self._slots[weights.serial]

    def gather(self, slots: Tensor) -> list[Tensor]:
        parts = self._rows.index_select(0, slots).split(self._sizes, 1) if self._sizes else ()
        return [x.unflatten(1, shape) for x, shape in zip(parts, self._shapes, strict=True)]


class _Pass:
    """One graph at one batch size, with the buffers that it reads."""

    def __init__(self, forward: Forward, graph: Graph, size: int, gpu: Gpu) -> None:
        self._spectrograms = gpu.zeros(size, graph.mels, graph.frames)
        self._slots = gpu.zeros(size, dtype=torch.long)
        run = partial(forward, self._spectrograms, self._slots)
        self._run = _capture(run) if self._slots.is_cuda else run

    def __call__(self, spectrograms: Floats, slots: list[int]) -> Floats:
        # Spare rows keep what an earlier pass left there. Rows do not affect each other.
        self._spectrograms[: len(slots)] = torch.from_numpy(spectrograms)
        self._slots[: len(slots)] = torch.tensor(slots)
        return self._run()[: len(slots)].cpu().numpy()


def _capture(run: Callable[[], Tensor]) -> Callable[[], Tensor]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # libraries choose kernels on first use, which capture forbids
        for _ in range(3):
            run()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = run()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


class CudaRunner:
    def __init__(self, backbone: Backbone, gpu: Gpu) -> None:
        self.precision = gpu.precision
        self.scales: str | None = None
        self._backbone, self._gpu = backbone, gpu
        network = backbone.load()
        with gpu.lock:
            self._network, self._anchor = network.to(gpu.name, gpu.dtype), gpu.zeros(1)
        self._banks: dict[Shapes, Bank] = {}
        self._graphs: Cache[tuple[Bank, dict[int, _Pass]]] = Cache(MAX_GRAPHS)

    def prepare(self, graph: Graph) -> None:
        self._passes(graph)

    def load(self, inputs: Sequence[NDArray[Any]]) -> Weights:
        flat = np.concatenate([np.empty(0, np.float16), *(x.ravel() for x in inputs)])
        tensor = torch.from_numpy(flat).to(self._gpu.dtype)
        return Weights([tensor], tensor.nbytes)

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        bank, passes = self._passes(graph)
        run = passes[next(size for size in BATCH_SIZES if size >= len(rows))]
        with self._gpu.lock, torch.cuda.device_of(self._anchor):
            slots = [bank.slot(row.weights) for row in rows]
            return list(run(np.stack([row.spectrogram for row in rows]), slots))

    def _passes(self, graph: Graph) -> tuple[Bank, dict[int, _Pass]]:
        return self._graphs.get(graph, lambda: self._capture(graph))

    def _capture(self, graph: Graph) -> tuple[Bank, dict[int, _Pass]]:
        shapes = tuple(x.shape for x in self._backbone.example_inputs(graph))

        def forward(spectrograms: Tensor, slots: Tensor) -> Tensor:
            return self._backbone.run(self._network, graph, spectrograms, bank.gather(slots))

        with self._gpu.lock, torch.cuda.device_of(self._anchor):
            bank = self._banks[shapes] = self._banks.get(shapes) or Bank(shapes, self._gpu)
            return bank, {size: _Pass(forward, graph, size, self._gpu) for size in BATCH_SIZES}

"""The CUDA runner: PyTorch, CUDA graphs, and a bank of adapters from which each row takes its own.

Without CUDA the same batches run eagerly, which is how the logic is tested.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from auricle.audio.front_end import Floats
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.runner import MAX_GRAPHS, Row, Stacked, Weights
from auricle.errors import BadSetting
from auricle.model.adapter import unstack
from auricle.model.checkpoint import Checkpoint
from auricle.model.profile import adapter_shapes
from auricle.model.vit import Vit
from auricle.task.manifest import Graph

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
SLOTS = 128


class Bank:
    """Adapters on the device, at fixed addresses, so that a captured graph can read any of them."""

    def __init__(self, backbone: Vit, slots: int) -> None:
        sites = 2 * len(backbone.blocks)
        shapes = adapter_shapes(backbone.width).values()
        self._stacks = [backbone.bias.new_zeros(sites, slots, *shape) for shape in shapes]
        self._slots: OrderedDict[int, int] = OrderedDict()  # least recently used first
        self._size = slots

    def slot(self, weights: Weights) -> int:
        if weights.serial not in self._slots:
            full = len(self._slots) == self._size
            slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
            self._slots[weights.serial] = slot
            for stack, tensor in zip(self._stacks, weights.tensors, strict=True):
                stack[: len(tensor), slot] = tensor
        self._slots.move_to_end(weights.serial)
        return self._slots[weights.serial]

    def gather(self, slots: Tensor, depth: int) -> list[Tensor]:
        return [stack[: 2 * depth].index_select(1, slots) for stack in self._stacks]


class _Pass:
    """One graph at one batch size, with the buffers that it reads."""

    def __init__(self, backbone: Vit, bank: Bank, graph: Graph, size: int) -> None:
        self._spectrograms = backbone.bias.new_zeros(size, graph.mels, graph.frames)
        self._slots = backbone.bias.new_zeros(size, dtype=torch.long)

        def forward(spectrograms: Tensor, slots: Tensor) -> Tensor:
            adapter = unstack(bank.gather(slots, graph.profile.depth))
            return backbone.forward(spectrograms, graph.profile, adapter)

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
    lanes = 1

    def __init__(
        self, checkpoint: Checkpoint, device: str, precision: Precision, slots: int = SLOTS
    ) -> None:
        if precision == "int8":
            raise BadSetting("int8 is for CPUs. On a GPU, use --precision auto, bf16 or fp32.")
        self.device = device
        self.precision = "fp32" if precision == "fp32" else "bf16"
        self.max_batch = min(BATCH_SIZES[-1], slots)  # so that no row evicts another of its pass
        self._dtype = torch.float32 if precision == "fp32" else torch.bfloat16
        self._backbone = Vit.load(checkpoint.folder).to(device, self._dtype)
        self._bank = Bank(self._backbone, slots)
        self._graphs: Cache[dict[int, _Pass]] = Cache(MAX_GRAPHS)
        self._lock = threading.Lock()  # nothing else may use the device during a capture

    def prepare(self, graph: Graph) -> None:
        self._passes(graph)

    def load(self, adapter: Stacked) -> Weights:
        tensors = [torch.tensor(stack).to(self._dtype) for stack in adapter]
        return Weights(tensors, sum(tensor.nbytes for tensor in tensors))

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        run = self._passes(graph)[next(size for size in BATCH_SIZES if size >= len(rows))]
        with self._lock, torch.cuda.device_of(self._backbone.bias):
            slots = [self._bank.slot(row.weights) for row in rows]
            return list(run(np.stack([row.spectrogram for row in rows]), slots))

    def _passes(self, graph: Graph) -> dict[int, _Pass]:
        def capture() -> dict[int, _Pass]:
            with self._lock, torch.cuda.device_of(self._backbone.bias):
                return {n: _Pass(self._backbone, self._bank, graph, n) for n in BATCH_SIZES}

        return self._graphs.get(graph, capture)

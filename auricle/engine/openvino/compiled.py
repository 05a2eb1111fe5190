"""One graph, compiled for a CPU's lanes."""

import math
import queue
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from auricle.audio.front_end import Floats
from auricle.engine.openvino.runtime import core, ov
from auricle.engine.runner import Row, Weights

# A lone row runs on its caller's thread, which must not be pinned.
LATENCY = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
_BYTES_PER_OPERATION = 40_000  # in each stream, which generates its own kernels
_PRODUCTS_HELD = 3  # attention's logits, their exponentials, and one more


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


class Compiled:
    """A lane has a few threads. Sharing a row answers soonest, and a row each does the most."""

    def __init__(
        self,
        model: ov.Model,
        config: Mapping[str, Any],
        lanes: int,
        threads: int,
        *,
        bulk: bool = False,
    ) -> None:
        """`threads` is for each lane. With `bulk`, no row is shared, which saves one compile."""

        def requests(streams: int) -> list[_Request]:
            shape = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": lanes * threads}
            compiled = core.compile_model(model, "CPU", {**LATENCY, **config, **shape})
            return [_Request(compiled) for _ in range(streams)]

        narrow = requests(lanes * threads) if threads > 1 else []
        wide = [] if bulk and narrow else requests(lanes)
        self._threads, self._shares = threads, bool(wide)
        self._wide = _pool(wide)
        self._narrow = _pool(narrow[index::lanes] for index in range(lanes))
        floats = config["INFERENCE_PRECISION_HINT"]
        self.nbytes = _memory(model, floats, bool(wide) + bool(narrow), len(wide + narrow))

    def run(self, rows: Sequence[Row], *, aside: bool = False) -> Sequence[Floats]:
        half = self._threads // 2
        if not half or (self._shares and len(rows) <= half and not aside):
            with _borrowed(self._wide) as wide:
                return list(map(wide.run, rows))
        features: list[Floats] = []
        with _borrowed(self._narrow) as narrow:
            step = half if aside else self._threads
            for together in (rows[at : at + step] for at in range(0, len(rows), step)):
                for request, row in zip(narrow, together, strict=False):
                    request.start(row)
                features += (request.result() for request in narrow[: len(together)])
        return features


def _pool[T](items: Iterable[T]) -> queue.SimpleQueue[T]:
    pool: queue.SimpleQueue[T] = queue.SimpleQueue()
    for item in items:
        pool.put(item)
    return pool


@contextmanager
def _borrowed[T](pool: queue.SimpleQueue[T]) -> Iterator[T]:
    item = pool.get()
    try:
        yield item
    finally:
        pool.put(item)


def _memory(model: ov.Model, floats: ov.Type, compiles: int, streams: int) -> int:
    """An estimate, as OpenVINO gives no figure. `python -m benchmarks memory` shows both."""
    operations = model.get_ops()
    weights = inputs = largest_product = 0
    for operation in operations:
        kind = operation.get_type_name()
        if kind in ("Constant", "Parameter", "MatMul"):
            stored = operation.get_output_element_type(0).size
            count = math.prod(operation.get_output_shape(0))
            nbytes = min(stored, floats.size) * count
            if kind == "Constant":  # the file stays mapped, beside each compile's own copy
                weights += stored * count + compiles * nbytes
            elif kind == "Parameter":
                inputs += nbytes
            else:
                largest_product = max(largest_product, nbytes)
    stream = _BYTES_PER_OPERATION * len(operations) + inputs + _PRODUCTS_HELD * largest_product
    return weights + streams * stream

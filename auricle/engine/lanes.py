"""A compiled OpenVINO graph with its buffers: one set for each pass that may run at once."""

import queue
from typing import Any

from auricle.audio.front_end import Floats
from auricle.engine.openvino import ov
from auricle.engine.runner import Row, Weights


class _Lane:
    def __init__(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        self._bound: Weights | None = None  # the request points into its memory
        for tensor in self._request.input_tensors:
            tensor.data[:] = 0
        self._request.infer()
        self._spectrogram = self._request.get_input_tensor(0).data

    def run(self, row: Row) -> Floats:
        if row.weights is not self._bound:
            self._request.set_input_tensors(dict(enumerate(row.weights.tensors, start=1)))
            self._bound = row.weights
        self._spectrogram[0] = row.spectrogram
        return self._request.infer()[0][0]


class Lanes:
    """The model's first input is a spectrogram, and the others are a task's weights."""

    def __init__(self, core: ov.Core, model: ov.Model, count: int, **config: Any) -> None:
        config |= {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": count,
            "ENABLE_CPU_PINNING": False,  # passes run on the callers' threads
        }
        compiled = core.compile_model(model, "CPU", config)
        self._free: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for _ in range(count):
            self._free.put(_Lane(compiled))

    def run(self, row: Row) -> Floats:
        lane = self._free.get()
        try:
            return lane.run(row)
        finally:
            self._free.put(lane)

"""Captures CUDA graphs on a thread and streams of their own, while others go on replaying."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor

Run = Callable[[], Tensor]

# PyTorch allows one capture at a time in a process, and each new thread makes its own cuBLAS and
# cuDNN state.
CAPTURE_THREAD = ThreadPoolExecutor(1, "auricle-capture")


class GraphPool:
    """A device's graphs share their scratch memory, so together they need what the largest does.

    Hold `lock` from writing a graph's inputs until its output is copied out.

    Where PyTorch caches cuBLAS workspaces, destroying a graph frees that of the stream that
    captured it, though other graphs still write there (pytorch/pytorch#193402). So nothing but
    captures runs on that stream. Its workspace then comes from this pool, where freed memory can
    only become scratch again.
    """

    def __init__(self, device: torch.device) -> None:
        self.lock, self._device = threading.Lock(), device
        self._graphs: dict[weakref.ref[Run], torch.cuda.CUDAGraph] = {}
        if device.type == "cuda":
            self._warming, self._capturing = torch.cuda.Stream(device), torch.cuda.Stream(device)

    def capture(self, run: Run) -> Run:
        """Call this on `CAPTURE_THREAD`. On a CPU, where the logic is tested, `run` stays eager."""
        if self._device.type != "cuda":
            return run
        self._warm(run)
        pool = next((graph.pool() for graph in self._graphs.values()), None)
        graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would first wait for the whole device, and so for every request.
        with torch.cuda.stream(self._capturing):
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                output = run()
            finally:
                graph.capture_end()
        self._capturing.synchronize()  # `replay` asks for this, as it runs on another stream

        def replay() -> Tensor:
            graph.replay()
            return output

        # Unused graphs are destroyed here, between captures. The pool always keeps one alive.
        self._graphs = {user: kept for user, kept in self._graphs.items() if user()}
        self._graphs[weakref.ref(replay)] = graph
        return replay

    def _warm(self, run: Run) -> None:
        """Libraries choose and load their kernels on first use, which a capture forbids."""
        self._warming.wait_stream(torch.cuda.default_stream(self._device))
        with torch.cuda.stream(self._warming):
            run()
        self._warming.synchronize()
        torch.cuda.empty_cache()


@cache
def graph_pool(device: torch.device) -> GraphPool:
    return GraphPool(device)

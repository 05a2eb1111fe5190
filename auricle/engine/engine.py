"""Windows in, features and scores out. Safe to call from many threads."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import Window
from auricle.defaults import Precision
from auricle.engine.openvino.standalone import StandaloneRunner
from auricle.engine.runner import FloatGraph, Row, Weights, open_runner
from auricle.engine.scheduler import Scheduler, Ticket
from auricle.errors import BadTaskFile
from auricle.model.checkpoint import Checkpoint
from auricle.model.profile import adapter_shapes
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.head import Head, Scored
from auricle.task.manifest import Graph, Manifest, SlsGraph

_log = logging.getLogger("auricle")


@dataclass(frozen=True)
class LoadedTask:
    manifest: Manifest
    graph: Graph | SlsGraph
    weights: Weights
    head: Head

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + self.head.nbytes


class Engine:
    def __init__(
        self, checkpoint: Checkpoint, device: str = "auto", precision: Precision = "auto"
    ) -> None:
        self.checkpoint = checkpoint
        self.runner = open_runner(checkpoint, device, precision)
        self.standalone = StandaloneRunner(self.runner.lanes)
        self.scheduler = Scheduler(self._run, self.runner.lanes, self.runner.max_batch)

    def load(self, file: TaskFile) -> LoadedTask:
        """Check the file, and make it ready to answer at full speed."""
        file.check(self.checkpoint)
        graph = file.manifest.graph
        if isinstance(graph, SlsGraph):
            self.standalone.prepare(graph)
            return LoadedTask(file.manifest, graph, self.standalone.load(file.sls), Head(file))
        self.runner.prepare(graph)
        weights = self.runner.load(file.adapter) if file.adapter else self.no_adapter(graph)
        return LoadedTask(file.manifest, graph, weights, Head(file))

    def no_adapter(self, graph: Graph) -> Weights:
        shapes = adapter_shapes(self.checkpoint.width).values()
        sites = 2 * graph.profile.depth
        return self.runner.load([np.zeros((sites, *shape), np.float16) for shape in shapes])

    def verified(self, task: LoadedTask) -> LoadedTask:
        """The task, once it has passed its self-check: in int8 if it can, or else in floats."""
        if isinstance(task.graph, SlsGraph):
            return self._try_out(task, self.standalone.precision)
        if self.runner.precision != "int8":
            return self._try_out(task, self.runner.precision)
        with suppress(BadTaskFile):
            return self._try_out(task, "int8")
        # An adapter can drive the backbone beyond the ranges that the int8 scales allow for.
        task = self._try_out(replace(task, graph=FloatGraph(**dict(task.graph))), "floating point")
        _log.info("int8 changes the scores of %s, so it runs in floats.", task.manifest.task)
        return task

    def score(
        self, task: LoadedTask, windows: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Scored | None]]:
        """Each window with its scores."""
        front_end, graph = task.manifest.front_end, task.graph
        for window, features in self.features(front_end, graph, task.weights, windows, ticket):
            yield window, None if features is None else task.head.score(features, window.loudness)

    def features(
        self,
        front_end: FrontEnd,
        graph: Graph | SlsGraph,
        weights: Weights,
        windows: Iterator[Window],
        ticket: Ticket | None = None,
    ) -> Iterator[tuple[Window, Floats | None]]:
        """Each window with its pooled features. Digital silence has none, and runs no graph."""
        ticket = ticket or Ticket()
        windows = ticket.receipt.decoding(windows)
        # One batch at a time, so that a long recording takes turns with other requests.
        while batch := list(islice(windows, self.runner.max_batch)):
            ticket.check()
            heard, start = [window for window in batch if not window.silent], time.perf_counter()
            rows = [Row(front_end.spectrogram(window.samples), weights) for window in heard]
            ticket.receipt.seconds["spectrogram"] += time.perf_counter() - start
            features = iter(self.scheduler.submit(graph, rows, ticket) if rows else ())
            for window in batch:
                yield window, None if window.silent else next(features)

    def _try_out(self, task: LoadedTask, precision: str) -> LoadedTask:
        if isinstance(task.graph, FloatGraph):  # not in a pass, which would hold up other requests
            self.runner.prepare(task.graph)
        window = Window.of(self_check.signal(task.manifest.front_end))
        with np.errstate(all="ignore"):
            ((_, scored),) = self.score(task, iter([window]))
            assert scored is not None  # the signal is not silent
            self_check.verify(task.manifest, task.head, scored, precision)
        return task

    def _run(self, graph: Graph | SlsGraph, rows: Sequence[Row]) -> Sequence[Floats]:
        if isinstance(graph, SlsGraph):
            return self.standalone.run(graph, rows)
        return self.runner.run(graph, rows)

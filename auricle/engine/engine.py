"""Windows in, features and scores out. Safe to call from many threads."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import Window
from auricle.backbones.backbone import Graph, Tensors
from auricle.backbones.find import Backbones
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.devices import open_device
from auricle.engine.runner import Row, Runner, Weights
from auricle.engine.scheduler import Scheduler
from auricle.engine.ticket import Ticket
from auricle.errors import BadTaskFile
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.head import Head, Scored
from auricle.task.manifest import Manifest

_log = logging.getLogger("auricle")


@dataclass(frozen=True)
class LoadedBranch:
    front_end: FrontEnd
    graph: Graph
    weights: Weights


@dataclass(frozen=True)
class LoadedTask:
    branches: tuple[LoadedBranch, ...]
    head: Head

    @property
    def manifest(self) -> Manifest:
        return self.head.manifest

    @property
    def nbytes(self) -> int:
        return sum(branch.weights.nbytes for branch in self.branches) + self.head.nbytes

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return tuple(branch.graph for branch in self.branches)

    def on(self, graphs: Sequence[Graph]) -> "LoadedTask":
        pairs = zip(self.branches, graphs, strict=True)
        return replace(self, branches=tuple(replace(x, graph=graph) for x, graph in pairs))


class Engine:
    def __init__(
        self, backbones: Backbones, device: str = "auto", precision: Precision = "auto"
    ) -> None:
        self.backbones, self.device = backbones, open_device(device, precision)
        self._runners: Cache[Runner] = Cache(sys.maxsize)  # by the backbone's digest
        self.precision = self.runner(backbones.first.digest).precision
        self.scheduler = Scheduler(self.run, self.device.lanes, self.device.max_batch)

    def runner(self, digest: str) -> Runner:
        return self._runners.get(digest, lambda: self.device.runner(self.backbones[digest]))

    def load(self, file: TaskFile) -> LoadedTask:
        """Check the file, and make it ready to answer at full speed."""
        file.check(self.backbones)
        pairs = zip(file.manifest.branches, file.learned, strict=True)
        branches = (self.branch(x.front_end, x.graph, learned) for x, learned in pairs)
        return LoadedTask(tuple(branches), file.head())

    def branch(self, front_end: FrontEnd, graph: Graph, learned: Tensors) -> LoadedBranch:
        runner, backbone = self.runner(graph.backbone), self.backbones[graph.backbone]
        graph = graph.model_copy(update={"int8": runner.precision == "int8"})
        runner.prepare(graph)
        return LoadedBranch(front_end, graph, runner.load(backbone.inputs(graph, learned)))

    def verified(self, task: LoadedTask) -> LoadedTask:
        """The task, once it has passed its self-check: in int8 if it can, or else in floats."""
        if not any(graph.int8 for graph in task.graphs):
            return self._try_out(task, "floating point")
        with suppress(BadTaskFile):
            return self._try_out(task, "int8")
        # An adapter can drive the backbone beyond the ranges that the int8 scales allow for.
        graphs = [graph.model_copy(update={"int8": False}) for graph in task.graphs]
        for graph in graphs:
            self.runner(graph.backbone).prepare(graph)
        task = self._try_out(task.on(graphs), "floating point")
        _log.info("int8 changes the scores of %s, so it runs in floats.", task.manifest.task)
        return task

    def score(
        self, task: LoadedTask, windows: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Scored | None]]:
        """Each window with its scores."""
        for window, features in self.features(task.branches, windows, ticket):
            yield window, None if features is None else task.head.score(features, window.loudness)

    def features(
        self,
        branches: Sequence[LoadedBranch],
        windows: Iterator[Window],
        ticket: Ticket | None = None,
    ) -> Iterator[tuple[Window, Floats | None]]:
        """Each window with its branches' features, joined. Digital silence runs no graph."""
        ticket = ticket or Ticket()
        windows = ticket.decoding(windows)
        # One batch at a time, so that a long recording takes turns with other requests.
        while batch := list(islice(windows, self.device.max_batch)):
            ticket.check()
            heard = [window for window in batch if not window.silent]
            parts = [self._pass(branch, heard, ticket) for branch in branches if heard]
            features = map(np.concatenate, zip(*parts, strict=True))
            for window in batch:
                yield window, None if window.silent else next(features)

    def run(self, graph: Graph, rows: Sequence[Row]) -> Sequence[Floats]:
        """One pass. Requests reach this through the scheduler."""
        return self.runner(graph.backbone).run(graph, rows)

    def _pass(
        self, branch: LoadedBranch, windows: list[Window], ticket: Ticket
    ) -> Sequence[Floats]:
        start = time.perf_counter()
        rows = [Row(branch.front_end.spectrogram(x.samples), branch.weights) for x in windows]
        ticket.seconds["spectrogram"] += time.perf_counter() - start
        return self.scheduler.submit(branch.graph, rows, ticket)

    def _try_out(self, task: LoadedTask, precision: str) -> LoadedTask:
        window = Window.of(self_check.signal(task.manifest.front_end))
        with np.errstate(all="ignore"):
            ((_, scored),) = self.score(task, iter([window]))
            assert scored is not None  # the signal is not silent
            self_check.verify(task.head, scored, precision)
        return task

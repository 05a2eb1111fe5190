"""Windows in, features and scores out. Safe to call from many threads."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import Window
from auricle.checkpoint import Checkpoint
from auricle.defaults import Precision
from auricle.engine.runner import Row, Weights, open_runner
from auricle.engine.scheduler import Scheduler, Ticket
from auricle.model.profile import adapter_shapes
from auricle.scoring import Head, Scored
from auricle.store.manifest import Graph, Manifest
from auricle.store.task_file import TaskFile


@dataclass(frozen=True)
class LoadedTask:
    manifest: Manifest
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
        self.scheduler = Scheduler(self.runner.run, self.runner.lanes, self.runner.max_batch)

    def load(self, file: TaskFile) -> LoadedTask:
        """Check the file, and make it ready to answer at full speed."""
        file.check(self.checkpoint)
        graph = file.manifest.graph
        self.runner.prepare(graph)
        weights = self.runner.load(file.adapter) if file.adapter else self.no_adapter(graph)
        return LoadedTask(file.manifest, weights, Head(file))

    def no_adapter(self, graph: Graph) -> Weights:
        shapes = adapter_shapes(self.checkpoint.width).values()
        sites = 2 * graph.profile.depth
        return self.runner.load([np.zeros((sites, *shape), np.float16) for shape in shapes])

    def score(
        self, task: LoadedTask, cuts: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Scored | None]]:
        """Each window with its scores."""
        front_end, graph = task.manifest.front_end, task.manifest.graph
        for window, features in self.features(front_end, graph, task.weights, cuts, ticket):
            yield window, None if features is None else task.head.score(features, window.loudness)

    def features(
        self,
        front_end: FrontEnd,
        graph: Graph,
        weights: Weights,
        cuts: Iterator[Window],
        ticket: Ticket | None = None,
    ) -> Iterator[tuple[Window, Floats | None]]:
        """Each window with its pooled features. Digital silence has none, and runs no graph."""
        ticket = ticket or Ticket()
        cuts = ticket.receipt.decoding(cuts)
        # One batch at a time, so that a long recording takes turns with other requests.
        while batch := list(islice(cuts, self.runner.max_batch)):
            ticket.check()
            heard, start = [window for window in batch if not window.silent], time.perf_counter()
            rows = [Row(front_end.spectrogram(window.samples), weights) for window in heard]
            ticket.receipt.seconds["spectrogram"] += time.perf_counter() - start
            features = iter(self.scheduler.submit(graph, rows, ticket) if rows else ())
            for window in batch:
                yield window, None if window.silent else next(features)

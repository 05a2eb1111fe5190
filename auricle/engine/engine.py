"""Windows in, features and scores out. Safe to call from many threads."""

import logging
import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, islice
from statistics import median

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import Window
from auricle.backbones.backbone import Graph, Tensors
from auricle.backbones.find import Backbones
from auricle.defaults import Precision
from auricle.engine.cache import Cache
from auricle.engine.devices import open_device
from auricle.engine.runner import Device, Row, Runner, Weights
from auricle.engine.scheduler import Scheduler
from auricle.engine.threads import thread_count
from auricle.engine.ticket import Ticket
from auricle.errors import BadSetting, BadTaskFile
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.head import Head, Scored
from auricle.task.manifest import Manifest

WINDOWS_PER_TURN = 16  # that a head scores together, when there are several heads
VALUES_AT_ONCE = 2**22  # in the windows that one request gathers for its passes
_ARITHMETICS = "int8", "bf16", "fp16", "fp32"
_MOST_DECODERS = 4  # more would only wait for Python's lock
_TIMED_PASSES, _TIMED_S = 16, 0.3
_SUSTAINED_PASSES = 100
_HOST_S = 0.0025  # that each window adds to its pass, to read, cut and answer it

_log = logging.getLogger("auricle")


@dataclass(frozen=True)
class LoadedBranch:
    front_end: FrontEnd
    graph: Graph
    weights: Weights

    @cached_property
    def key(self) -> int | str:
        """Branches with the same key give the same features."""
        if self.graph.learned:
            return self.weights.serial
        return self.front_end.model_dump_json() + self.graph.model_dump_json()


def joined_key(branches: Sequence[LoadedBranch]) -> tuple[int | str, ...]:
    """Tasks with the same one share their features."""
    return tuple(branch.key for branch in branches)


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

    @property
    def int8(self) -> bool:
        return any(graph.int8 for graph in self.graphs)

    def on(self, graphs: Sequence[Graph]) -> "LoadedTask":
        pairs = zip(self.branches, graphs, strict=True)
        return replace(self, branches=tuple(replace(x, graph=graph) for x, graph in pairs))


class Engine:
    def __init__(
        self,
        backbones: Backbones,
        device: str | Device = "auto",
        precision: Precision = "auto",
        graph_cache_mb: int | None = None,
    ) -> None:
        if isinstance(device, str):
            device = open_device(device, precision, graph_cache_mb and graph_cache_mb * 2**20)
        self.backbones, self.device = backbones, device
        self._runners: Cache[Runner] = Cache(sys.maxsize)  # by the backbone's digest
        # A precision that a named backbone cannot run in is refused now, and not in a request.
        named = [self.runner(backbone.digest).precision for backbone in backbones.given]
        self.precision = named[0] if named else self.device.precision
        self.scheduler = Scheduler(
            self.run,
            self.device.lanes,
            self.device.max_batch,
            decoders=min(max(thread_count() - 1, 1), _MOST_DECODERS),
            run_aside=partial(self.run, aside=True) if self.device.name == "cpu" else None,
        )
        self._row_s: dict[Graph, float] = {}
        self._timing = threading.Lock()

    def runner(self, digest: str) -> Runner:
        return self._runners.get(digest, lambda: self.device.runner(self.backbones[digest]))

    def arithmetic(self, tasks: Iterable[LoadedTask]) -> str:
        """What they run in: such as `bf16`, or `int8+bf16` if they differ. With none, floats."""
        graphs = {graph for task in tasks for graph in task.graphs}
        found = {self.runner(graph.backbone).arithmetic(graph) for graph in graphs}
        return "+".join(name for name in _ARITHMETICS if name in found) or self.device.floats

    def batch_size(self, front_end: FrontEnd) -> int:
        return min(self.device.max_batch, VALUES_AT_ONCE // front_end.window)

    def scales(self, graphs: Sequence[Graph]) -> list[str | None]:
        """The name of each graph's int8 scales: None if its backbone has none, and on a GPU."""
        return [self.runner(graph.backbone).scales for graph in graphs]

    def load(self, file: TaskFile, *, floats: bool = False) -> LoadedTask:
        """Check the file, and make it ready to answer at full speed.

        It runs in int8 only if it was measured to keep its answers with the scales in use.
        """
        file.check(self.backbones)
        branches, record = file.manifest.branches, file.manifest.evidence.int8
        scales = self.scales([branch.graph for branch in branches])
        proven = not floats and record is not None and record.passed and record.scales == scales
        loaded = []
        for branch, learned in zip(branches, file.learned, strict=True):
            int8 = proven and self.runner(branch.graph.backbone).precision == "int8"
            graph = branch.graph.model_copy(update={"int8": int8})
            loaded.append(self.branch(branch.front_end, graph, learned))
        return LoadedTask(tuple(loaded), file.head())

    def branch(self, front_end: FrontEnd, graph: Graph, learned: Tensors) -> LoadedBranch:
        """Runs the graph as it is given. A CPU whose int8 kernels are not exact simulates them."""
        runner, backbone = self.runner(graph.backbone), self.backbones[graph.backbone]
        if graph.int8 and not runner.scales:
            raise BadSetting(f"{backbone.name!r} has no int8 scales on {self.device.name}.")
        runner.prepare(graph)
        return LoadedBranch(front_end, graph, runner.load(backbone.inputs(graph, learned)))

    def verified(self, task: LoadedTask) -> LoadedTask:
        """The task, once it has passed its self-check. If it fails in int8, it moves to floats."""
        if not task.int8:
            return self._try_out(task)
        with suppress(BadTaskFile):
            return self._try_out(task)
        graphs = [graph.model_copy(update={"int8": False}) for graph in task.graphs]
        task = self._try_out(task.on(graphs))
        _log.info("%s fails its self-check in int8, so it runs in floats.", task.manifest.task)
        return task

    def score(
        self, task: LoadedTask, windows: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Scored | None]]:
        """Each window with its scores."""
        return ((window, each[0]) for window, each in self.score_each([task], windows, ticket))

    def score_each(
        self, tasks: Sequence[LoadedTask], windows: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Sequence[Scored | None]]]:
        """Each window with each task's scores. A frozen branch runs once for all that have it."""
        found = self._features([task.branches for task in tasks], windows, ticket)
        while run := list(islice(found, WINDOWS_PER_TURN if len(tasks) > 1 else 1)):
            heard = [each for _, each in run if each]
            loudness = [window.loudness for window, each in run if each]
            by_task = [
                task.head.score_together([each[i] for each in heard], loudness) if heard else []
                for i, task in enumerate(tasks)
            ]
            by_window = zip(*by_task, strict=True)
            for window, each in run:
                yield window, next(by_window) if each else [None] * len(tasks)

    def features(
        self,
        branches: Sequence[LoadedBranch],
        windows: Iterator[Window],
        ticket: Ticket | None = None,
    ) -> Iterator[tuple[Window, Floats | None]]:
        """Each window with its branches' features, joined. Digital silence runs no graph."""
        for window, each in self._features([branches], windows, ticket):
            yield window, each[0] if each else None

    def row_s(self, branch: LoadedBranch, *, retime: bool) -> float:
        """The time that a stream's window takes, from recent full batches.

        If too few have run of late, some are run now. Without `retime`, an older figure will do.
        """
        graph, rows = branch.graph, self.device.max_batch * self.device.lanes
        times = partial(self.scheduler.row_times, graph)

        def enough(recent: list[float]) -> bool:
            return len(recent) >= _TIMED_PASSES or sum(recent[1:]) * rows >= _TIMED_S

        if not enough(recent := times()):
            if not retime and graph in self._row_s:
                return min(self._row_s[graph], _under_load(recent) if recent else math.inf)
            _held = self.runner(graph.backbone).prepare(graph)
            batch = [Window.of(self_check.signal(branch.front_end))] * self.device.max_batch
            with self._timing:  # streams that open together share the passes
                for _ in range(_TIMED_PASSES):
                    if enough(recent := times()):
                        break
                    self._pass(branch, batch, Ticket())
        self._row_s[graph] = seconds = _under_load(recent)
        return seconds

    def run(self, graph: Graph, rows: Sequence[Row], *, aside: bool = False) -> Sequence[Floats]:
        """One pass. Requests reach this through the scheduler."""
        return self.runner(graph.backbone).run(graph, rows, aside=aside)

    def _features(
        self,
        tasks: Sequence[Sequence[LoadedBranch]],
        windows: Iterator[Window],
        ticket: Ticket | None,
    ) -> Iterator[tuple[Window, Sequence[Floats]]]:
        """Each window with each task's features, or with none if it is silent."""
        ticket = ticket or Ticket()
        windows = self.scheduler.decoding(windows, ticket)
        distinct = {branch.key: branch for branches in tasks for branch in branches}
        joins = list(map(joined_key, tasks))
        size = self.batch_size(tasks[0][0].front_end)
        # One batch at a time, so that a long recording takes turns with other requests.
        while batch := list(islice(windows, size)):
            ticket.check()
            heard = [window for window in batch if not window.silent]
            parts = {key: self._pass(x, heard, ticket) for key, x in distinct.items() if heard}
            joined = {x: np.hstack([parts[key] for key in x]) for x in set(joins) if heard}
            rows = count()
            for window in batch:
                if window.silent:
                    yield window, []
                else:
                    row = next(rows)
                    yield window, [joined[x][row] for x in joins]

    def _pass(
        self, branch: LoadedBranch, windows: list[Window], ticket: Ticket
    ) -> Sequence[Floats]:
        start = time.perf_counter()
        rows = [Row(branch.front_end.spectrogram(x.samples), branch.weights) for x in windows]
        ticket.seconds["spectrogram"] += time.perf_counter() - start
        # Made now if it has left the cache, and held: a pass that compiled would hold a lane.
        _held = self.runner(branch.graph.backbone).prepare(branch.graph)
        return self.scheduler.submit(branch.graph, rows, ticket)

    def _try_out(self, task: LoadedTask) -> LoadedTask:
        window = Window.of(self_check.signal(task.manifest.front_end))
        with np.errstate(all="ignore"):
            ((_, features),) = self.features(task.branches, iter([window]))
            assert features is not None  # the signal is not silent
            self_check.verify(task.head, features, int8=task.int8)
        return task


def _under_load(row_times: Sequence[float]) -> float:
    """A few passes may all have met other work, so only the fastest counts. Many show the load."""
    usual = median(row_times) if len(row_times) >= _SUSTAINED_PASSES else 0
    return max(min(row_times) + _HOST_S, usual)

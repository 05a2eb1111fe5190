"""One label for a whole recording, from each of one or more tasks."""

import heapq
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from auricle.analysis.describe import predictions, span, warnings
from auricle.api.replies import Classification, Segment
from auricle.audio.convert import resampled
from auricle.audio.decode import Recording
from auricle.audio.windows import Window, windows
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.task.head import Scored

R = TypeVar("R")
T = TypeVar("T")

# These bound the memory that one request's reply takes.
MAX_WINDOWS = 100_000
MAX_PREDICTIONS = 1_000_000
MAX_SCORES = 50_000_000


def longest_s(tasks: Sequence[LoadedTask], top_k: int) -> float:
    """How much audio one request may bring to these tasks."""

    def share_per_s(task: LoadedTask) -> float:
        labels = len(task.manifest.labels)
        most = min(MAX_WINDOWS, MAX_PREDICTIONS // min(top_k, labels), MAX_SCORES // labels)
        return 1 / (most * task.manifest.front_end.window_s)

    return 1 / sum(map(share_per_s, tasks))


def classify(
    engine: Engine, tasks: Sequence[LoadedTask], recording: Recording, top_k: int, ticket: Ticket
) -> list[Classification]:
    """Each reply names its manifest's task and version 0: versions belong to a store."""
    tallies = [_Tally(task, top_k) for task in tasks]
    groups: dict[int, dict[int, list[_Tally]]] = {}  # by sample rate, and then by window
    for tally in tallies:
        rate, size = tally.task.manifest.front_end.windowing
        groups.setdefault(rate, {}).setdefault(size, []).append(tally)
    runs = [
        _hear(engine, group, windows(blocks, size), ticket)
        for (rate, sizes), source in _shared(groups.items(), recording.source())
        for (size, group), blocks in _shared(sizes.items(), resampled(source, rate))
    ]
    # The group that is furthest behind goes next, so that little decoded audio waits for it.
    for _ in heapq.merge(*runs):
        pass
    return [tally.reply(recording) for tally in tallies]


def _shared(readers: Collection[R], source: Iterator[T]) -> list[tuple[R, Iterator[T]]]:
    """As `itertools.tee`, which would keep up to 57 blocks that every reader has passed."""
    queues: list[deque[T]] = [deque() for _ in readers]

    def read(queue: deque[T]) -> Iterator[T]:
        while True:
            if not queue:
                if (block := next(source, None)) is None:
                    return
                for each in queues:
                    each.append(block)
            yield queue.popleft()

    return list(zip(readers, map(read, queues), strict=True))


def _hear(
    engine: Engine, tallies: list["_Tally"], split: Iterator[Window], ticket: Ticket
) -> Iterator[float]:
    """Yields how far it has come, in seconds."""
    tasks = [tally.task for tally in tallies]
    for window, scores in engine.score_each(tasks, split, ticket):
        place = span(tasks[0].manifest.front_end, window)
        for tally, scored in zip(tallies, scores, strict=True):
            tally.add(place, scored)
        yield place["end_s"]


class _Tally:
    def __init__(self, task: LoadedTask, top_k: int) -> None:
        self.task, self._top_k = task, top_k
        self._segments: list[Segment] = []
        self._heard: list[Scored] = []

    def add(self, place: dict[str, Any], scored: Scored | None) -> None:
        best = predictions(self.task.manifest, scored, self._top_k)
        self._segments.append(Segment(**place, predictions=best))
        self._heard += [scored] if scored else []

    def reply(self, recording: Recording) -> Classification:
        manifest = self.task.manifest
        clip = self.task.head.combine(self._heard)
        best = self.task.head.best(clip.scores) if clip else 0
        return Classification(
            task=manifest.task,
            version=0,
            status=self.task.head.status(clip) if clip else "silence",
            label=manifest.labels[best].name if clip else None,
            score=clip.scores[best] if clip else None,
            duration_s=round(recording.duration_s, 4),
            predictions=predictions(manifest, clip, self._top_k),
            warnings=warnings(manifest.front_end, recording),
            segments=self._segments,
        )

"""One label for a whole recording, from each of one or more tasks."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from auricle.analysis.describe import predictions, span, warnings
from auricle.api.replies import Classification, Segment
from auricle.audio.convert import Block, resampled
from auricle.audio.decode import Recording
from auricle.audio.windows import windows
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.task.head import Scored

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
    sources = _shared(recording.source(), len(tasks))
    # The task that is furthest behind goes next, so that little decoded audio waits for it.
    runs = (t.hear(engine, source, ticket) for t, source in zip(tallies, sources, strict=True))
    for _ in heapq.merge(*runs):
        pass
    return [tally.reply(recording) for tally in tallies]


def _shared(source: Iterator[Block], count: int) -> list[Iterator[Block]]:
    """As `itertools.tee`, which would keep up to 57 blocks that every reader has passed."""
    queues: list[deque[Block]] = [deque() for _ in range(count)]

    def read(queue: deque[Block]) -> Iterator[Block]:
        while True:
            if not queue:
                if (block := next(source, None)) is None:
                    return
                for each in queues:
                    each.append(block)
            yield queue.popleft()

    return list(map(read, queues))


class _Tally:
    def __init__(self, task: LoadedTask, top_k: int) -> None:
        self._task, self._top_k = task, top_k
        self._segments: list[Segment] = []
        self._heard: list[Scored] = []

    def hear(self, engine: Engine, source: Iterable[Block], ticket: Ticket) -> Iterator[float]:
        """Yields how far it has come, in seconds."""
        manifest, front_end = self._task.manifest, self._task.manifest.front_end
        split = windows(resampled(source, front_end.sample_rate), front_end.window)
        for window, scored in engine.score(self._task, split, ticket):
            best = predictions(manifest, scored, self._top_k)
            self._segments.append(Segment(**span(front_end, window), predictions=best))
            self._heard += [scored] if scored else []
            yield self._segments[-1].end_s

    def reply(self, recording: Recording) -> Classification:
        manifest = self._task.manifest
        clip = self._task.head.combine(self._heard)
        best = predictions(manifest, clip, self._top_k)
        return Classification(
            task=manifest.task,
            version=0,
            status=self._task.head.status(clip) if clip else "silence",
            label=best[0].label if clip else None,
            score=best[0].score if clip else None,
            duration_s=round(recording.duration_s, 4),
            predictions=best,
            warnings=warnings(manifest.front_end, recording),
            segments=self._segments,
        )

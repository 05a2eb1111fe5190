"""One label for a whole recording, from each of one or more tasks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from auricle.analysis.describe import predictions, span, warnings
from auricle.analysis.limits import compact
from auricle.api.replies import Classification, Segment
from auricle.audio.convert import Block, Resampler
from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.audio.windows import Cutter, Window
from auricle.engine.engine import VALUES_AT_ONCE, WINDOWS_PER_TURN, Engine, LoadedTask, joined_key
from auricle.engine.ticket import Ticket
from auricle.task.head import Scored

_RESAMPLED_AT_ONCE = 2**20  # samples, at all the tasks' rates together


def classify(
    engine: Engine, tasks: Sequence[LoadedTask], recording: Recording, top_k: int, ticket: Ticket
) -> list[Classification]:
    """Each reply names its manifest's task and version 0: versions belong to a store.

    Each block goes to every group before the next is decoded, so none waits for a long window.
    """
    tallies = [_Tally(task, top_k) for task in tasks]
    alike: dict[tuple[int, int], list[_Tally]] = {}
    for tally in tallies:
        alike.setdefault(tally.task.manifest.front_end.windowing, []).append(tally)
    groups = [_Group(engine, each, ticket, VALUES_AT_ONCE // len(alike)) for each in alike.values()]
    blocks = _resampled(recording.source(), {rate for rate, _ in alike})
    for rate, samples in engine.scheduler.decoding(blocks, ticket, blocks=True):
        ticket.check()
        for group in groups:
            if group.front_end.sample_rate == rate:
                group.add(samples)
    for group in groups:
        group.finish()
    return [tally.reply(recording) for tally in tallies]


def _resampled(source: Iterable[Block], rates: set[int]) -> Iterator[Block]:
    """The audio at each of the rates, in turns."""
    resamplers = {rate: Resampler(rate) for rate in rates}
    for source_rate, samples in source:
        step = source_rate * _RESAMPLED_AT_ONCE // sum(rates)
        for start in range(0, len(samples), step):
            block = source_rate, samples[start : start + step]
            for rate, resampler in resamplers.items():
                yield from ((rate, out) for out in resampler.add(block))
    for rate, resampler in resamplers.items():
        yield from ((rate, out) for out in resampler.finish())


class _Group:
    """The tasks with one sample rate and window. It holds about `room` samples and features."""

    def __init__(self, engine: Engine, tallies: list["_Tally"], ticket: Ticket, room: int) -> None:
        self._engine, self._tallies, self._ticket = engine, tallies, ticket
        self._tasks = [tally.task for tally in tallies]
        self.front_end = self._tasks[0].manifest.front_end
        features = {joined_key(task.branches): task.head.features for task in self._tasks}
        values = self.front_end.window + sum(features.values())
        batch = engine.device.max_batch
        self._at_once = min(room // values, batch * math.ceil(WINDOWS_PER_TURN / batch))
        self._cutter = Cutter(self.front_end.window)
        self._waiting: list[Window] = []

    def add(self, samples: Floats) -> None:
        for window in self._cutter.add(samples):
            self._waiting.append(window)
            if len(self._waiting) >= self._at_once:
                self._score()

    def finish(self) -> None:
        self._waiting += self._cutter.finish()
        self._score()

    def _score(self) -> None:
        windows, self._waiting = iter(self._waiting), []
        for window, scores in self._engine.score_each(self._tasks, windows, self._ticket):
            place = span(self.front_end, window)
            for tally, scored in zip(self._tallies, scores, strict=True):
                tally.add(place, scored)


class _Tally:
    def __init__(self, task: LoadedTask, top_k: int) -> None:
        self.task, self._top_k = task, top_k
        self._segments: list[Segment] = []
        self._heard: list[Scored] = []

    def add(self, place: dict[str, Any], scored: Scored | None) -> None:
        best = predictions(self.task.manifest, scored, self._top_k)
        self._segments.append(compact(Segment(**place, predictions=best)))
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

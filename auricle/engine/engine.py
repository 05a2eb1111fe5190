"""Audio and a task file in, a classification out. Safe to call from many threads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np

from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window, windows
from auricle.checkpoint import Checkpoint
from auricle.defaults import TOP_K, Precision
from auricle.engine.runner import Row, Weights, open_runner
from auricle.engine.scheduler import Scheduler, Ticket
from auricle.engine.standalone import StandaloneRunner
from auricle.errors import BadRequest
from auricle.model.profile import adapter_shapes
from auricle.replies import Classification, Prediction, Segment
from auricle.scoring import Head, Scored, combine, status_of
from auricle.store.manifest import Graph, Manifest, SlsGraph
from auricle.store.task_file import TaskFile

# These bound the memory that one recording's reply takes.
MAX_WINDOWS = 100_000
MAX_PREDICTIONS = 1_000_000
MAX_SCORES = 50_000_000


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
        self.standalone = StandaloneRunner(self.runner.lanes)
        self.scheduler = Scheduler(self._run, self.runner.lanes, self.runner.max_batch)

    def load(self, file: TaskFile) -> LoadedTask:
        """Check the file, and make it ready to answer at full speed."""
        file.check(self.checkpoint)
        graph = file.manifest.graph
        if isinstance(graph, SlsGraph):
            self.standalone.prepare(graph)
            return LoadedTask(file.manifest, self.standalone.load([*file.sls.values()]), Head(file))
        self.runner.prepare(graph)
        adapter = file.adapter or [
            np.zeros((2 * graph.profile.depth, *shape), np.float16)
            for shape in adapter_shapes(self.checkpoint.width).values()
        ]
        return LoadedTask(file.manifest, self.runner.load(adapter), Head(file))

    def precision(self, manifest: Manifest) -> str:
        return (self.standalone if manifest.kind == "standalone" else self.runner).precision

    def _run(self, graph: Graph | SlsGraph, rows: Sequence[Row]) -> Sequence[Floats]:
        if isinstance(graph, SlsGraph):
            return self.standalone.run(graph, rows)
        return self.runner.run(graph, rows)

    def score(
        self, task: LoadedTask, cuts: Iterator[Window], ticket: Ticket | None = None
    ) -> Iterator[tuple[Window, Scored | None]]:
        """Each window with its scores. Digital silence has none, and runs no graph."""
        front_end, graph = task.manifest.front_end, task.manifest.graph
        ticket = ticket or Ticket()
        # One batch at a time, so that a long recording takes turns with other requests.
        while batch := list(islice(cuts, self.runner.max_batch)):
            ticket.check()
            heard = [window for window in batch if not window.silent]
            rows = [Row(front_end.spectrogram(window.samples), task.weights) for window in heard]
            features = iter(self.scheduler.submit(graph, rows, ticket) if rows else ())
            for window in batch:
                scored = None if window.silent else task.head.score(next(features), window.loudness)
                yield window, scored

    def classify(
        self,
        task: LoadedTask,
        audio: IO[bytes],
        *,
        top_k: int = TOP_K,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Classification:
        """The reply names the manifest's task and version 0: versions belong to a store."""
        if top_k < 1:
            raise BadRequest("top_k must be 1 or more.")
        manifest, front_end = task.manifest, task.manifest.front_end
        labels = len(manifest.labels)
        most = min(MAX_WINDOWS, MAX_PREDICTIONS // min(top_k, labels), MAX_SCORES // labels)
        segments, heard = [], []
        with Recording(audio, channel, most * front_end.window_s) as recording:
            cuts = windows(recording.blocks(front_end.sample_rate), front_end.window)
            for window, scored in self.score(task, cuts, ticket):
                segments.append(_segment(manifest, window, scored, top_k))
                heard += [scored] if scored else []
        clip = combine(manifest, heard)
        predictions = _predictions(manifest, clip, top_k)
        return Classification(
            task=manifest.task,
            version=0,
            status=status_of(manifest, clip) if clip else "silence",
            label=predictions[0].label if clip else None,
            score=predictions[0].score if clip else None,
            duration_s=round(recording.duration_s, 4),
            predictions=predictions,
            warnings=list(_warnings(manifest, recording)),
            segments=segments,
        )


def _predictions(manifest: Manifest, scored: Scored | None, top_k: int) -> list[Prediction]:
    if scored is None:
        return []
    best = np.argsort(-scored.scores, kind="stable")[:top_k]
    return [Prediction(label=manifest.labels[i].name, score=scored.scores[i]) for i in best]


def _segment(manifest: Manifest, window: Window, scored: Scored | None, top_k: int) -> Segment:
    rate = manifest.front_end.sample_rate
    return Segment(
        start_s=round(window.start / rate, 4),
        end_s=round(window.end / rate, 4),
        level_dbfs=round(10 * math.log10(window.power), 1) if scored else None,
        predictions=_predictions(manifest, scored, top_k),
    )


def _warnings(manifest: Manifest, recording: Recording) -> Iterator[str]:
    top = manifest.front_end.band_hz[1]
    if recording.sample_rate / 2 < top:
        yield (
            f"The audio's sample rate of {recording.sample_rate} Hz holds nothing above "
            f"{recording.sample_rate / 2:.0f} Hz, and the task listens up to {top:.0f} Hz."
        )
    if recording.damaged_packets:
        yield (
            f"The file is damaged: {recording.damaged_packets} of its packets could not be "
            "decoded, and times leave them out."
        )

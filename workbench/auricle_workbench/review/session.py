"""One review: its recordings, its table, and the learner that works from the two."""

import math
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Literal

from auricle.errors import BadRequest, Unavailable
from auricle.one_task import Task
from auricle.task.file import TaskFile
from auricle_training.data.spelling import plain
from auricle_training.progress import Progress
from auricle_workbench.index import Index
from auricle_workbench.learn import Estimate, Learner
from auricle_workbench.learn.estimate import USUAL_THRESHOLD
from auricle_workbench.learn.learner import settled
from auricle_workbench.review.detections import Detections
from auricle_workbench.review.job import Job
from auricle_workbench.review.recordings import Recordings
from auricle_workbench.review.table.cells import check_label
from auricle_workbench.review.table.file import LabelTable
from auricle_workbench.review.table.read import is_background
from auricle_workbench.review.thresholds import Thresholds
from auricle_workbench.spans import Decision, Hit, Span

Order = Literal["useful", "likely", "detected", "sample"]

HITS = 8  # that the page gets at a time


@dataclass(frozen=True)
class Options:
    recordings: Sequence[Path]
    labels: Path
    example: Path | None = None
    task: Path | None = None
    index: Path | None = None
    backbone: str | None = None
    device: str = "auto"


class Session:
    """Decisions touch only the table, so they never wait for the learner."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.table = LabelTable(options.labels)
        stem = self.table.path.with_suffix("")
        self.thresholds = Thresholds(Path(f"{stem}-thresholds.json"))
        # What cannot be used is refused before any work.
        self.table.read()
        self.thresholds.read()
        self.recordings = Recordings(options.recordings, Path(f"{stem}-examples"))
        self.example = self.recordings.add_example(options.example) if options.example else None
        self.detections: Detections | None = None
        self.index: Index | None = None
        self.indexing = Job("Indexing the recordings", self._open_index)
        self._learners: dict[Index, Learner] = {}
        self._learning = Lock()

    def start(self) -> None:
        if self._options.task:
            self.detect_with(self._options.task.read_bytes())
        self.indexing.start()

    @property
    def jobs(self) -> list[Job]:
        return [self.indexing, self.detections.job] if self.detections else [self.indexing]

    def detect_with(self, task_file: bytes) -> None:
        task = Task(task_file, backbone=self._options.backbone, device=self._options.device)
        new = Detections(task, self.recordings)
        if self.detections:
            self.detections.cancelled = True
        self.detections = new

    def decisions(self) -> list[Decision]:
        return [entry.decision for entry in self.table.read().entries if not entry.held_out]

    def decide(self, span: Span, asked: str, answer: str | None, stratum: str) -> Decision:
        if is_background(asked):
            raise BadRequest(f"{asked!r} is the label of every no. Name the sound that you seek.")
        if any(map(span.overlaps, self._tested())):
            raise BadRequest(
                f"{self.recordings.name_of(span.file)} is in the table's test split, which is "
                "never learnt. Choose another recording."
            )
        label = None if answer is None or is_background(answer) else self._spelt(answer)
        return self.table.add(Decision(span, self._spelt(asked), label, stratum))

    def hits(self, label: str, order: Order, skipped: Sequence[Span]) -> list[Hit]:
        avoided = [*skipped, *self._tested()]
        if order == "detected":
            found = self.detections.best(label) if self.detections else []
        else:
            with self._learning:
                decisions = self.decisions()
                learner = self._learner(decisions)
                ask = {"useful": learner.offer, "likely": learner.best, "sample": learner.sample}
                found = ask[order](decisions, label, HITS, avoided)
        # The table may have grown meanwhile. A fair sample may fall beside an earlier decision.
        if order == "sample":
            decided = [x.span for x in self.decisions() if x.stratum and x.asked == label]
        else:
            decided = settled(self.decisions(), label)
        return list(islice(_apart(found, [*avoided, *decided]), HITS))

    def estimate(self, label: str) -> Estimate | None:
        with self._learning:
            decisions = self.decisions()
            return self._learner(decisions).estimate(decisions, label)

    def task(self, task_id: str, labels: Mapping[str, float | None]) -> TaskFile:
        """A label with no threshold gets the suggested one."""
        if not labels:
            raise BadRequest("A task needs a label. Tick at least one.")
        with self._learning:
            decisions = self.decisions()
            learner, thresholds = self._learner(decisions), {}
            for name, threshold in labels.items():
                if threshold is None:
                    estimate = learner.estimate(decisions, name)
                    threshold = estimate.suggested if estimate else USUAL_THRESHOLD
                thresholds[name] = threshold
            return learner.task(decisions, task_id, thresholds)

    def detect_command(self, task_file: Path) -> str:
        """For the folder that the review was started in."""
        options = self._options
        words = ["auricle", "detect", *map(str, options.recordings[:3])]
        words += ["--task", os.path.relpath(task_file)]
        return shlex.join(words + (["--backbone", options.backbone] if options.backbone else []))

    def _tested(self) -> list[Span]:
        """The whole of each recording in the test split, as a new row takes its recording's."""
        files = {x.decision.span.file for x in self.table.read().entries if x.held_out}
        return [Span(file, 0, math.inf) for file in files]

    def _spelt(self, typed: str) -> str:
        """As the table has it, since training takes `Owl` and `owl` for one label."""
        label = check_label(typed)
        known = {plain(x.label): x.label for x in self.decisions() if x.label}
        return known.get(plain(label), label)

    def _learner(self, decisions: Sequence[Decision]) -> Learner:
        """A task has one sample rate, so all labels are learnt at the highest that one needs."""
        if self.index is None:
            raise Unavailable("The recordings are not indexed yet.")
        index = self.index.suited_to(_examples(decisions), self.indexing)
        if index not in self._learners:
            self._learners[index] = Learner(index)
        return self._learners[index]

    def _open_index(self, progress: Progress) -> None:
        options, recordings = self._options, self.recordings
        examples = _examples(self.decisions())
        if self.example:
            examples.append(Span(self.example.path, 0, math.inf))
        index = Index.open(
            [file.path for file in recordings.files],
            options.index,
            backbone=options.backbone,
            device=options.device,
            example=examples[0] if examples else None,
            progress=progress,
        )
        for indexed in index.files:
            if file := recordings.at(indexed.path):
                file.duration_s = indexed.duration_s
                if indexed.warnings:
                    recordings.problems[file.name] = indexed.warnings
        recordings.problems |= {recordings.name_of(x): why for x, why in index.problems.items()}
        self._learners[index] = learner = Learner(index)
        learner.warm()
        self.index = index


def _examples(decisions: Iterable[Decision]) -> list[Span]:
    """The first yes of each label that was sought."""
    firsts: dict[str, Span] = {}
    for x in decisions:
        if x.label == x.asked and not x.stratum:
            firsts.setdefault(x.asked, x.span)
    return list(firsts.values())


def _apart(hits: Iterable[Hit], spans: Iterable[Span]) -> Iterable[Hit]:
    by_file = defaultdict(list)
    for span in spans:
        by_file[span.file].append(span)
    return (hit for hit in hits if not any(map(hit.span.overlaps, by_file[hit.span.file])))

"""Runs what `/detect` runs over annotated recordings, under many operating points at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from auricle.analysis.events import Tracker, resolve_thresholds
from auricle.analysis.votes import Hop, Voting
from auricle.api.operating_point import EventRequest, Thresholds
from auricle.api.replies import Event, problem
from auricle.audio.decode import Recording
from auricle.audio.floor import HOPS
from auricle.audio.windows import sliding
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.errors import FILE_ERRORS
from auricle.task.head import Head
from auricle_training.measure.events.counts import Counts, match, shared_s
from auricle_training.measure.events.truth import WHOLE, Annotated
from auricle_training.progress import Progress

Heard = tuple[Annotated, Iterable[Hop]]


class Trial(NamedTuple):
    head: Head
    thresholds: Thresholds = None
    asked: EventRequest = EventRequest()

    def tracker(self) -> Tracker:
        thresholds = resolve_thresholds(self.head.manifest, self.thresholds)
        return Tracker(self.head, thresholds, self.asked)


@dataclass
class Tally:
    """What one trial made of the recordings."""

    hours: float = 0
    recordings: int = 0
    counts: defaultdict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    false_alarms: list[tuple[Path, Event]] = field(default_factory=list)

    @property
    def total(self) -> Counts:
        return sum(self.counts.values(), Counts())

    def add(self, recording: Annotated, events: Sequence[Event], duration_s: float) -> None:
        """An event where nothing was labelled, not even as background, counts for nothing."""
        self.hours += shared_s([(0, duration_s)], recording.judged) / 3600
        self.recordings += 1
        by_label = defaultdict(list)
        for event in sorted(events, key=lambda event: event.start_s):
            if shared_s([(event.start_s, event.end_s)], recording.judged):
                by_label[event.label].append(event)
        for label in by_label.keys() | recording.events.keys():
            marked, own = recording.events.get(label, []), by_label[label]
            truth = [(start, min(end, duration_s)) for start, end in marked if start < duration_s]
            spans = [(event.start_s, event.end_s) for event in own]
            paired = match(truth, spans)
            false = [] if marked == [WHOLE] else [x for i, x in enumerate(own) if i not in paired]
            self.false_alarms += ((recording.path, event) for event in false)
            self.counts[label] += Counts(
                annotated=len(truth),
                found=len(paired),
                false_alarms=len(false),
                annotated_s=sum(end - start for start, end in truth),
                covered_s=shared_s(spans, truth),
            )


def hops_of(
    engine: Engine, task: LoadedTask, path: Path, asked: EventRequest, most: int | None = None
) -> Iterator[Hop]:
    """From the recording's first `most` windows."""
    front_end = task.manifest.front_end
    voting = Voting(engine, task, Ticket(), asked)
    with path.open("rb") as file, Recording(file) as recording:
        windows = sliding(recording.blocks(front_end.sample_rate), front_end.window, HOPS)
        for window in islice(windows, most):
            yield from voting.add(window, batch=engine.device.max_batch)
    yield from voting.finish()


def sweep(heard: Iterable[Heard], trials: Sequence[Trial], progress: Progress) -> list[Tally]:
    """Passes over the recordings that cannot be read."""
    tallies = [Tally() for _ in trials]
    for recording, hops in heard:
        trackers, duration_s = [trial.tracker() for trial in trials], 0.0
        found: list[list[Event]] = [[] for _ in trials]
        try:
            for hop in hops:
                duration_s = hop.heard_s
                for events, tracker in zip(found, trackers, strict=True):
                    events += tracker.add(hop)
        except FILE_ERRORS as error:
            progress.say(f"Left out {recording.path}: {problem(error).message}")
            continue
        for tally, events, tracker in zip(tallies, found, trackers, strict=True):
            tally.add(recording, [*events, *tracker.finish()], duration_s)
    return tallies

"""What happened in a recording, and when. A file and a stream go through the same code."""

from collections.abc import Iterator
from typing import IO

from auricle.analysis.describe import warnings
from auricle.analysis.events import Tracker, resolve_thresholds
from auricle.analysis.limits import compact, most_events
from auricle.analysis.votes import Voting
from auricle.api.operating_point import EventRequest, Thresholds
from auricle.api.replies import Detection, Event
from auricle.audio.floor import HOPS
from auricle.audio.windows import Window, sliding
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.errors import TooLarge
from auricle.task.head import Scored

MAX_WINDOWS = 4_000_000


class Detector:
    """For one recording. Its memory does not grow with the recording's length."""

    def __init__(
        self,
        engine: Engine,
        task: LoadedTask,
        threshold: Thresholds,
        asked: EventRequest,
        ticket: Ticket,
    ) -> None:
        self.engine, self.manifest, self.ticket = engine, task.manifest, ticket
        self.offset_s = 0.0  # the time from which its windows' samples are counted
        self.voting = Voting(engine, task, ticket, asked)
        self.tracker = Tracker(task.head, resolve_thresholds(task.manifest, threshold), asked)
        self._started = False

    def hear(self, window: Window) -> None:
        if not self._started:
            start_s = window.start / self.manifest.front_end.sample_rate
            self._started, self.tracker.offset_s = True, self.offset_s + start_s
        self.voting.hear(window)

    def events(self, scored: Scored | None = None, batch: int = 1) -> Iterator[Event]:
        """Those that are over. The arguments are those of `Voting.hops`."""
        for hop in self.voting.hops(scored, batch):
            yield from self.tracker.add(hop)

    def finish(self) -> Iterator[Event]:
        for hop in self.voting.finish():
            yield from self.tracker.add(hop)
        yield from self.tracker.finish()


def detect(detector: Detector, audio: IO[bytes], channel: int | None) -> Detection:
    """The reply names the manifest's task and version 0: versions belong to a store."""
    front_end, ticket, heard = detector.manifest.front_end, detector.ticket, False
    events: list[Event] = []
    most_s = MAX_WINDOWS / HOPS * front_end.window_s
    most, batch = most_events(detector.manifest), detector.engine.batch_size(front_end)
    with ticket.recording(audio, channel, most_s) as recording:
        split = sliding(recording.blocks(front_end.sample_rate), front_end.window, HOPS)
        for window in detector.engine.scheduler.decoding(split, ticket):
            ticket.check()
            heard |= not window.silent
            detector.hear(window)
            events += map(compact, detector.events(batch=batch))
            if len(events) > most:
                raise TooLarge(
                    f"There are over {most} events. Raise the threshold, or send it in parts."
                )
    events += detector.finish()
    notes = warnings(front_end, recording)
    if heard and detector.voting.all_steady:
        notes.append(
            "The sound is steady throughout, so it counts as the noise floor. To label it "
            "all the same, set keep_steady."
        )
    if detector.tracker.withheld and not events:
        notes.append(
            "Every event is uncertain, as its audio is unlike the training clips. To get them all "
            "the same, set keep_uncertain."
        )
    return Detection(
        task=detector.manifest.task,
        version=0,
        events=sorted(events, key=lambda event: event.start_s),
        duration_s=round(recording.duration_s, 4),
        band_hz=front_end.band_hz,
        warnings=notes,
    )

"""What happened in a recording, and when. A file and a stream go through the same code."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from auricle.analysis.describe import warnings
from auricle.analysis.events import Tracker, resolve_thresholds
from auricle.api.replies import Detection, Event
from auricle.api.thresholds import Thresholds
from auricle.audio.floor import HOPS, Floor
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window, sliding
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.errors import TooLarge
from auricle.task.head import Scored

MAX_EVENTS = 200_000
MAX_WINDOWS = 4_000_000


@dataclass
class _Heard:
    window: Window
    power: Floats  # [slices, bands]
    ceiling: Floats | float = 0
    scored: Scored | None = None

    def sound(self, ceiling: Floats | float) -> Floats:
        return np.where(self.power > ceiling, self.power, 0).sum(1)


class Detector:
    """For one recording. Its memory does not grow with the recording's length."""

    def __init__(
        self,
        engine: Engine,
        task: LoadedTask,
        threshold: Thresholds,
        keep_steady: bool,
        ticket: Ticket,
    ) -> None:
        self.manifest = manifest = task.manifest
        self.all_steady = True
        self.offset_s = 0.0  # the time from which its windows' samples are counted
        self.engine, self._task, self.ticket = engine, task, ticket
        self._thresholds = resolve_thresholds(manifest, threshold)
        # An anomaly task has learnt what the usual sound is, and a fault may be steady throughout.
        self._keep_steady = keep_steady or not task.head.supervised
        self._floor = Floor(manifest.front_end)
        self._ceiling: Floats | float = 0
        self._label: int | None = None  # of the last window, if it was a hit
        self._lasting = False
        self._unsettled: list[_Heard] = []  # until the floor is known
        self._ready: list[_Heard] = []
        self._tracker: Tracker | None = None
        self._origin = 0  # the first window's start

    def add(self, window: Window, scored: Scored | None = None, batch: int = 1) -> Iterator[Event]:
        """Takes the next window, and gives the events that are over.

        One with no scores gets them unless it is steady noise. Windows wait until there are
        `batch` of them, which changes no result.
        """
        if self._tracker is None:
            self._origin = window.start
            start_s = self.offset_s + window.start / self.manifest.front_end.sample_rate
            self._tracker = Tracker(self._task.head, self._thresholds, start_s)
        self._unsettled.append(_Heard(window, self._floor.hear(window.samples), scored=scored))
        if self._keep_steady or self._floor.settled:
            self._settle()
        if len(self._ready) >= batch:
            yield from self._judge(self._tracker)

    def finish(self) -> Iterator[Event]:
        if self._tracker:
            self._settle()
            yield from self._judge(self._tracker)
            yield from self._tracker.finish()

    def _settle(self) -> None:
        for heard in [] if self._keep_steady else self._unsettled:
            heard.ceiling = self._floor.ceiling()
        self._ready, self._unsettled = self._ready + self._unsettled, []

    def _score(self, *windows: _Heard) -> Scored | None:
        """Scores those that have no scores yet, and returns the last one's."""
        new = [heard for heard in windows if heard.scored is None]
        found = self.engine.score(self._task, (heard.window for heard in new), self.ticket)
        for heard, (_, scored) in zip(new, found, strict=True):
            heard.scored = scored
        return windows[-1].scored if windows else None

    def _judge(self, tracker: Tracker) -> Iterator[Event]:
        windows, self._ready = self._ready, []
        self._score(*(heard for heard in windows if heard.sound(heard.ceiling).any()))
        for heard in windows:
            # A sound that lasts does not become the floor while it keeps its label.
            held = self._ceiling if self._lasting else np.inf
            self._ceiling = np.minimum(heard.ceiling, held)
            sound = heard.sound(self._ceiling)
            scored = self._score(heard) if sound.any() else None
            number = (heard.window.start - self._origin) / self.manifest.front_end.window
            scored = scored and self._task.head.in_recording(scored, number)
            label = tracker.hit(scored) if scored else None
            self._lasting, self._label = label is not None and self._label in (label, None), label
            self.all_steady &= scored is None
            end_s = (heard.window.end - self._origin) / self.manifest.front_end.sample_rate
            yield from tracker.add(scored, sound, end_s)


def detect(detector: Detector, audio: IO[bytes], channel: int | None) -> Detection:
    """The reply names the manifest's task and version 0: versions belong to a store."""
    front_end, ticket, heard = detector.manifest.front_end, detector.ticket, False
    events: list[Event] = []
    most_s = MAX_WINDOWS / HOPS * front_end.window_s
    with ticket.recording(audio, channel, most_s) as recording:
        split = sliding(recording.blocks(front_end.sample_rate), front_end.window, HOPS)
        for window in ticket.decoding(split):
            ticket.check()
            heard |= not window.silent
            events += detector.add(window, batch=detector.engine.device.max_batch)
            if len(events) > MAX_EVENTS:
                raise TooLarge(
                    f"There are over {MAX_EVENTS} events. Raise the threshold, or send it in parts."
                )
    events += detector.finish()
    notes = warnings(front_end, recording)
    if heard and detector.all_steady:
        notes.append(
            "The sound is steady throughout, so it counts as the recording's floor. To label it "
            "all the same, set keep_steady."
        )
    return Detection(
        task=detector.manifest.task,
        version=0,
        events=sorted(events, key=lambda event: event.start_s),
        duration_s=round(recording.duration_s, 4),
        band_hz=front_end.band_hz,
        warnings=notes,
    )

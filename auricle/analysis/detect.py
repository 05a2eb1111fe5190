"""What happened in a recording, and when. A file and a stream go through the same code."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from auricle.analysis.describe import warnings
from auricle.analysis.events import Tracker, resolve_thresholds
from auricle.api.replies import Detection, Event
from auricle.api.thresholds import Thresholds
from auricle.audio.convert import Block, resampled
from auricle.audio.floor import HOPS, Floor
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window, sliding
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.errors import TooLarge
from auricle.task.head import Scored

MAX_EVENTS = 200_000
MAX_WINDOWS = 4_000_000

Score = Callable[[], Scored | None]  # runs the model, the first time that it is called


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
        self._engine, self._task, self.ticket = engine, task, ticket
        self._thresholds = resolve_thresholds(manifest, threshold)
        # An anomaly task has learnt what the usual sound is, and a fault may be steady throughout.
        self._keep_steady = keep_steady or not task.head.supervised
        self._floor = Floor(manifest.front_end)
        self._ceiling: Floats | float = 0
        self._label: int | None = None  # of the last window, if it was a hit
        self._lasting = False

    def run(
        self, source: Iterable[Block], offset_s: float = 0, *, live: bool
    ) -> Iterator[tuple[Window, Score] | Event]:
        """Each window, and each event once it is over. Steady noise needs no model call.

        Unless the audio is live, windows wait for a full batch. That changes no result.
        """
        front_end, batch = self.manifest.front_end, 1 if live else self._engine.device.max_batch
        tracker = Tracker(self._task.head, self._thresholds, offset_s)
        unsettled: list[_Heard] = []
        ready: list[_Heard] = []
        split = sliding(resampled(source, front_end.sample_rate), front_end.window, HOPS)
        for window in self.ticket.decoding(split):
            self.ticket.check()
            unsettled.append(_Heard(window, self._floor.hear(window.samples)))
            yield window, partial(self._score, unsettled[-1])
            if self._keep_steady or self._floor.settled:
                ready, unsettled = ready + self._settle(unsettled), []
            if len(ready) >= batch:
                yield from self._judge(tracker, ready)
                ready = []
        yield from self._judge(tracker, ready + self._settle(unsettled))
        yield from tracker.finish()

    def _settle(self, windows: list[_Heard]) -> list[_Heard]:
        for heard in [] if self._keep_steady else windows:
            heard.ceiling = self._floor.ceiling()
        return windows

    def _score(self, *windows: _Heard) -> Scored | None:
        """Scores those that have no scores yet, and returns the last one's."""
        new = [heard for heard in windows if heard.scored is None]
        found = self._engine.score(self._task, (heard.window for heard in new), self.ticket)
        for heard, (_, scored) in zip(new, found, strict=True):
            heard.scored = scored
        return windows[-1].scored if windows else None

    def _judge(self, tracker: Tracker, windows: list[_Heard]) -> Iterator[Event]:
        self._score(*(heard for heard in windows if heard.sound(heard.ceiling).any()))
        for heard in windows:
            # A sound that lasts does not become the floor while it keeps its label.
            held = self._ceiling if self._lasting else np.inf
            self._ceiling = np.minimum(heard.ceiling, held)
            sound = heard.sound(self._ceiling)
            scored = self._score(heard) if sound.any() else None
            label = tracker.hit(scored) if scored else None
            self._lasting, self._label = label is not None and self._label in (label, None), label
            self.all_steady &= scored is None
            end_s = heard.window.end / self.manifest.front_end.sample_rate
            yield from tracker.add(scored, sound, end_s)


def detect(detector: Detector, audio: IO[bytes], channel: int | None) -> Detection:
    """The reply names the manifest's task and version 0: versions belong to a store."""
    front_end, events, heard = detector.manifest.front_end, [], False
    most_s = MAX_WINDOWS / HOPS * front_end.window_s
    with detector.ticket.recording(audio, channel, most_s) as recording:
        for found in detector.run(recording.source(), live=False):
            if isinstance(found, Event):
                events.append(found)
            else:
                heard |= not found[0].silent
            if len(events) > MAX_EVENTS:
                raise TooLarge(
                    f"There are over {MAX_EVENTS} events. Raise the threshold, or send it in parts."
                )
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

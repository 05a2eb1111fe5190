"""A recording's overlapping windows -> each hop's scores, and where its sound is.

No threshold has a part in this, so one pass of the model serves for measuring them all.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auricle.api.operating_point import EventRules
from auricle.audio.floor import HOPS, SILENT, SLICES, STEP, Floor
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.task.head import Head, Scored, Scores

LIKELY = 0.5  # a score from which a label is more likely there than not

_PAUSE = STEP  # a longer one parts two sounds
_NEAR_PEAK = 0.01  # in a short clip, what is within 20 dB of the loudest slice is sound
_UNLIKELY = 0.1  # with each event's score under this, a floor is plainly background
_SAME_FLOOR = 2  # the most by which any band's power may differ: 3 dB
_SKIPPED = 4 * HOPS - 1  # windows of such a floor, before the model hears it again


class _Steady(Enum):
    """What becomes of a window that holds only the floor."""

    IGNORED = auto()
    SAMPLED = auto()  # it can be an event. Once it is background, the model hears it now and then
    HEARD = auto()


class Basis(Enum):
    """What a hop's scores rest on."""

    SOUND = auto()  # it has sound above the floor, and the windows that hold that sound vote
    STEADY = auto()  # the windows that hold nothing but the floor vote
    BETWEEN = auto()  # each window has sound elsewhere, so each label gets its lowest score


class Vote(NamedTuple):
    scores: Scores
    basis: Basis
    voters: list[Scored]
    covering: int  # windows over the hop: fewer than HOPS near the recording's ends


class Hop(NamedTuple):
    start: int  # in slices
    sound: Floats  # the power above the floor, [slices, bands]
    vote: Vote | None
    heard_s: float  # how far the audio is known to reach


@dataclass
class _Heard:
    window: Window
    power: Floats  # [slices, bands]
    ceiling: Floats | float = 0
    scored: Scored | None = None

    def sound(self, ceiling: Floats | float) -> Floats:
        return np.where(self.power > ceiling, self.power, 0)

    @cached_property
    def spectrum(self) -> Floats:
        return self.power.mean(0) + np.float32(SILENT)


class _Voter(NamedTuple):
    says: list[float]  # on each of the window's hops
    scored: Scored | None


class Voting:
    """For one recording. Its memory does not grow with the recording's length."""

    def __init__(self, engine: Engine, task: LoadedTask, ticket: Ticket, asked: EventRules) -> None:
        self.all_steady = True
        self._engine, self._task, self._ticket = engine, task, ticket
        self._steady, self._front_end = _steady(task.head, asked), task.manifest.front_end
        self._events = np.array([not label.background for label in task.manifest.labels])
        self._floor = Floor(self._front_end)
        self._ceiling: Floats | float = 0
        self._label: int | None = None  # of the last window, if it is likely an event
        self._lasting = False
        self._background: _Heard | None = None  # a floor whose scores stand for the next windows'
        self._skipped = 0  # since it
        self._unsettled: list[_Heard] = []  # until the floor is known
        self._ready: list[_Heard] = []
        self._origin: int | None = None  # the first window's start
        self._voters: deque[_Voter | None] = deque(maxlen=HOPS)  # the newest first
        self._rest: Floats = np.empty(0, np.float32)  # the sound of the hops to come
        self._done, self._heard_s = 0, 0.0

    def add(self, window: Window, scored: Scored | None = None, batch: int = 1) -> Iterator[Hop]:
        """Takes the next window, and gives the hops that no later window covers."""
        self.hear(window)
        return self.hops(scored, batch)

    def hear(self, window: Window) -> None:
        if self._origin is None:
            self._origin = window.start
        heard = _Heard(window, self._floor.hear(window.samples))
        if not self._task.head.supervised:  # it has learnt the usual sound, so it needs no floor
            self._ready.append(heard)
        else:
            self._unsettled.append(heard)
            if self._floor.settled:
                self._settle()

    def needs_model(self) -> bool:
        """Whether the window just heard does, as far as can be told yet."""
        if self._unsettled or len(self._ready) > 1:
            return True
        return self._needs_model(self._ready[0], self._held(self._ready[0].ceiling))

    def hops(self, scored: Scored | None = None, batch: int = 1) -> Iterator[Hop]:
        """`scored` is for the window just heard.

        One with no scores gets them if it needs them. Windows wait until there are `batch` of
        them, which changes no result.
        """
        (self._unsettled or self._ready)[-1].scored = scored
        if len(self._ready) >= batch:
            yield from self._judge()

    def finish(self) -> Iterator[Hop]:
        if self._floor.brief:
            self._settle_clip()
        self._settle()
        yield from self._judge()
        while len(self._rest):
            self._voters.appendleft(None)
            yield self._next_hop()

    def _settle(self) -> None:
        for heard in self._unsettled:
            heard.ceiling = self._floor.ceiling()
        self._ready, self._unsettled = self._ready + self._unsettled, []

    def _settle_clip(self) -> None:
        """A short clip may hold nothing but its sound, so only what is far under that is floor."""
        peak = max((heard.power.sum(1).max() for heard in self._unsettled), default=0)
        for heard in self._unsettled:
            loud = heard.power.sum(1, keepdims=True) >= _NEAR_PEAK * peak
            heard.ceiling = np.where(loud, SILENT, self._floor.ceiling())
        self._ready, self._unsettled = self._ready + self._unsettled, []

    def _judge(self) -> Iterator[Hop]:
        windows, self._ready = self._ready, []
        self._score(*(heard for heard in windows if self._needs_model(heard, heard.ceiling)))
        for heard in windows:
            self._ceiling = self._held(heard.ceiling)
            self._rest = heard.sound(self._ceiling)
            scored = self._scores(heard)
            self._follow_label(scored)
            self.all_steady &= scored is None
            self._heard_s = (heard.window.end - (self._origin or 0)) / self._front_end.sample_rate
            self._voters.appendleft(_Voter(_says(self._rest.sum(1)), scored))
            yield self._next_hop()

    def _held(self, ceiling: Floats | float) -> Floats | float:
        """A sound that lasts does not become the floor while it keeps its label."""
        held = self._lasting and not self._floor.brief
        return np.minimum(ceiling, self._ceiling) if held else ceiling

    def _needs_model(self, heard: _Heard, ceiling: Floats | float) -> bool:
        if heard.sound(ceiling).any():
            return True
        if self._steady is _Steady.IGNORED or not heard.sound(SILENT).any():
            return False
        return not self._is_background(heard)

    def _is_background(self, floor: _Heard) -> bool:
        if self._background is None or self._skipped >= _SKIPPED:
            return False
        change = floor.spectrum / self._background.spectrum
        return bool(change.min() >= 1 / _SAME_FLOOR and change.max() <= _SAME_FLOOR)

    def _scores(self, heard: _Heard) -> Scored | None:
        if not self._needs_model(heard, self._ceiling):
            self._skipped += 1
            same = self._background if heard.sound(SILENT).any() else None
            return same.scored if same else None
        scored = self._in_recording(heard)
        self._background, self._skipped = None, 0
        sampled = self._steady is _Steady.SAMPLED and not self._rest.any()
        if sampled and scored and (scored.scores * self._events).max() < _UNLIKELY:
            self._background = heard
        return scored

    def _score(self, *windows: _Heard) -> None:
        if new := [heard for heard in windows if heard.scored is None]:
            found = self._engine.score(self._task, (heard.window for heard in new), self._ticket)
            for heard, (_, scored) in zip(new, found, strict=True):
                heard.scored = scored

    def _in_recording(self, heard: _Heard) -> Scored | None:
        self._score(heard)
        number = (heard.window.start - (self._origin or 0)) / self._front_end.window
        return heard.scored and self._task.head.in_recording(heard.scored, number)

    def _follow_label(self, scored: Scored | None) -> None:
        label = None
        if scored:
            scores = scored.scores * self._events
            label = int(scores.argmax()) if scores.max() >= LIKELY else None
        self._lasting = label is not None and self._label in (label, None)
        self._label = label

    def _next_hop(self) -> Hop:
        sound, self._rest = self._rest[:STEP], self._rest[STEP:]
        start, self._done = self._done, self._done + STEP
        return Hop(start, sound, self._vote(sound), self._heard_s)

    def _vote(self, sound: Floats) -> Vote | None:
        covering = [(age, voter) for age, voter in enumerate(self._voters) if voter]
        if sound.any():
            basis = Basis.SOUND
            weighted = [(x.says[age], x.scored) for age, x in covering if x.says[age]]
        elif self._steady is _Steady.IGNORED:
            return None
        elif soundless := [(1.0, x.scored) for _, x in covering if not any(x.says)]:
            basis, weighted = Basis.STEADY, soundless
        else:
            basis, weighted = Basis.BETWEEN, [(1.0, x.scored) for _, x in covering]
        if not (voters := [scored for _, scored in weighted if scored]):
            return None
        each = np.array([scored.scores for scored in voters])  # [voters, labels]
        says = [say for say, scored in weighted if scored]
        scores = each.min(0) if basis is Basis.BETWEEN else np.average(each, 0, says)
        return Vote(scores, basis, voters, len(covering))


def _steady(head: Head, asked: EventRules) -> _Steady:
    """A task that has learnt its background is believed over the floor, unless a rule says no."""
    if not head.supervised:  # a fault may be steady throughout
        return _Steady.HEARD
    for rules in asked, head.manifest.events:
        if rules and rules.keep_steady is not None:
            return _Steady.HEARD if rules.keep_steady else _Steady.IGNORED
    has_background = any(label.background for label in head.manifest.labels)
    return _Steady.SAMPLED if has_background else _Steady.IGNORED


def _says(sound: Floats) -> list[float]:
    """A window's say on each of its hops: it grows with how much of that hop's sound it holds."""
    sounds: list[tuple[float, set[int]]] = []  # each one's size, and its hops
    last = -SLICES
    for index, power in enumerate(sound.tolist()):
        if power:
            size, hops = sounds.pop() if index - last <= _PAUSE else (0.0, set())
            sounds.append((size + power**0.5, hops | {index // STEP}))
            last = index
    return [sum(size for size, hops in sounds if hop in hops) ** 2 for hop in range(HOPS)]

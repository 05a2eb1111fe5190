"""Each hop's scores and sound, under an operating point -> events."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auricle.analysis.votes import LIKELY, Basis, Hop, Vote
from auricle.api.operating_point import OTHERS, EventRequest, EventRules, Thresholds, by_label
from auricle.api.replies import Event
from auricle.audio.floor import SLICES, STEP, Floor
from auricle.audio.front_end import Floats
from auricle.errors import BadRequest
from auricle.task.head import Head, Scores
from auricle.task.manifest import Manifest

_EDGE_DB = 20
_OUT_OF_BAND = 0.01  # sound outside a label's band counts 20 dB less
_LASTING = 2 * SLICES  # a shorter event is timed by its sound, unless it is steady


def resolve_thresholds(manifest: Manifest, given: Thresholds) -> Scores:
    given = by_label(given)
    if unknown := sorted(given.keys() - {OTHERS, *manifest.label_names}):
        raise BadRequest(
            f"The task has no label {unknown[0][:200]!r}. `auricle tasks show` lists its labels."
        )
    if not all(0 < value <= 1 for value in given.values()):
        raise BadRequest("A threshold must be over 0, and at most 1.")
    return np.array([given.get(x.name, given.get(OTHERS, x.threshold)) for x in manifest.labels])


class _Slice(NamedTuple):
    number: int
    power: float  # above the floor; 0 in a hop with no sound
    basis: Basis
    score: float | None  # None if its hop could not make an event alone
    familiar: bool


@dataclass
class _Run:
    """An event that is not over. Times are in slices."""

    start: int
    end: int
    sound: tuple[int, int] | None = None  # the part that is above the floor
    steady: bool = False  # the label was heard in the floor itself
    score: float | None = None
    familiar: bool = False
    told: bool = False  # as ongoing

    def extend(self, new: _Slice) -> None:
        self.end = new.number + 1
        if new.power:
            self.sound = self.sound[0] if self.sound else new.number, self.end
        if new.score is not None:
            self.score = max(new.score, self.score or 0)
            self.steady |= new.basis is Basis.STEADY
            self.familiar |= new.familiar

    def span(self) -> tuple[int, int]:
        """Hops with no sound are coarse, so the sound gives each end that it lies near."""
        if self.sound is None:
            return self.start, self.end
        first, last = self.sound
        if not self.steady and self.end - self.start < _LASTING:
            return first, last
        start = first if first - self.start <= STEP else self.start
        return start, last if self.end - last <= STEP else self.end


class _Lane:
    """One label's slices -> its runs."""

    def __init__(self, rules: EventRules, slice_s: float) -> None:
        self.gap = SLICES if rules.max_gap_s is None else rules.max_gap_s / slice_s
        self.shortest = (rules.min_duration_s or 0) / slice_s
        self.min_windows = rules.min_windows or 1
        self.waiting: deque[_Slice] = deque()  # until the window's length after them is known
        self._edge = 10 ** (-(rules.edge_db or _EDGE_DB) / 10)
        self._behind: deque[_Slice] = deque(maxlen=SLICES)
        self.run: _Run | None = None

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.run)

    def advance(self, known: float) -> Iterator[_Run]:
        """The runs that are over, now that every slice before `known` has been given."""
        while self.waiting and self.waiting[0].number + SLICES <= known:
            new = self.waiting.popleft()
            if not new.power or new.power >= self._edge * self._peak_near(new.number):
                yield from self._close(new.number)
                self.run = self.run or _Run(new.number, new.number)
                self.run.extend(new)
            self._behind.append(new)
        yield from self._close(self.waiting[0].number if self.waiting else known)

    def _peak_near(self, index: int) -> float:
        near = (x.power for x in (*self._behind, *self.waiting) if abs(x.number - index) < SLICES)
        return max(near, default=0)

    def _close(self, next_index: float) -> Iterator[_Run]:
        if self.run and next_index - self.run.end > self.gap:
            run, self.run = self.run, None
            yield run


class Tracker:
    """For one recording. It leaves out what is uncertain, unless that is asked for."""

    def __init__(self, head: Head, thresholds: Scores, asked: EventRequest) -> None:
        self.withheld = False  # something, for being uncertain
        self.offset_s = 0.0  # of the first hop
        self._head, self._thresholds, self._asked = head, thresholds, asked
        self._manifest = manifest = head.manifest
        self._wanted = np.array([not label.background for label in manifest.labels])
        # A high threshold picks among events, and does not cut them into pieces.
        self._present = np.where(thresholds > 0, np.minimum(thresholds, LIKELY), LIKELY)
        self._slice_s = manifest.front_end.window_s / SLICES
        self._lanes: dict[int, _Lane] = {}
        self._weights = _band_weights(manifest)
        self._heard_s, self._last_hop = 0.0, 0

    def add(self, hop: Hop) -> Iterator[Event]:
        self._heard_s, self._last_hop = hop.heard_s, hop.start
        if vote := hop.vote:
            present = vote.scores >= self._present
            if self._head.exclusive and vote.basis is not Basis.BETWEEN:
                present[vote.scores.argmax()] = True
            for label in np.flatnonzero(present & self._wanted).tolist():
                self._hear(label, hop, vote)
        return self._advance(hop.start + STEP)

    def finish(self) -> Iterator[Event]:
        return self._advance(np.inf)

    def ongoing(self) -> Iterator[Event]:
        """Each long event once, as far as it has come, since its end may be hours away."""
        for label, lane in self._lanes.items():
            run, present = lane.run, lane.waiting and lane.waiting[-1].number >= self._last_hop
            if run and present and not run.told and run.end - run.start >= _LASTING:
                event = self._event(label, run)
                if event and self._is_reported(event):
                    run.told = True
                    yield event

    def _hear(self, label: int, hop: Hop, vote: Vote) -> None:
        if label not in self._lanes:
            rules = self._manifest.event_rules(self._manifest.labels[label].name)
            self._lanes[label] = _Lane(self._asked.over(rules), self._slice_s)
        lane, threshold = self._lanes[label], self._thresholds[label]
        if vote.basis is Basis.BETWEEN and lane.gap < SLICES:
            return  # no window fits between such calls, so only the sound can part them
        agreeing = [voter for voter in vote.voters if voter.scores[label] >= threshold]
        score = float(vote.scores[label])
        enough = score >= threshold and len(agreeing) >= min(lane.min_windows, vote.covering)
        surest = max(vote.voters, key=lambda voter: voter.scores[label])
        familiar = not self._head.doubtful(surest)
        if vote.basis is not Basis.SOUND and not (familiar or self._asked.keep_uncertain):
            self.withheld |= enough
            return  # or it would join the familiar sounds in it into one event
        powers = (hop.sound * self._weights.get(label, 1)).sum(1)
        lane.waiting += (
            _Slice(index, power, vote.basis, score if enough else None, familiar)
            for index, power in enumerate(powers.tolist(), hop.start)
            if power or vote.basis is not Basis.SOUND
        )

    def _advance(self, known: float) -> Iterator[Event]:
        for label, lane in list(self._lanes.items()):
            for run in lane.advance(known):
                if not (event := self._event(label, run)):
                    continue
                if self._is_reported(event):
                    yield event
                else:
                    self.withheld = True
            if not lane.busy:
                del self._lanes[label]

    def _event(self, label: int, run: _Run) -> Event | None:
        start, end = run.span()
        if run.score is None or end - start < self._lanes[label].shortest:
            return None
        return Event(
            label=self._manifest.labels[label].name,
            score=run.score,
            status="ok" if run.familiar else "uncertain",
            start_s=round(self.offset_s + start * self._slice_s, 4),
            end_s=round(self.offset_s + min(end * self._slice_s, self._heard_s), 4),
        )

    def _is_reported(self, event: Event) -> bool:
        return event.status == "ok" or bool(self._asked.keep_uncertain)


def _band_weights(manifest: Manifest) -> dict[int, Floats]:
    """For each label that has a band, how much each of the floor's bands counts."""
    if not (bands := manifest.events and manifest.events.bands_hz):
        return {}
    edges = Floor(manifest.front_end).edges_hz
    centres = (edges[:-1] + edges[1:]) / 2
    columns = {name: column for column, name in enumerate(manifest.label_names)}
    return {
        columns[name]: np.where((low <= centres) & (centres <= high), 1, _OUT_OF_BAND)
        for name, (low, high) in bands.items()
    }

"""Overlapping windows' scores, and where the sound is in them -> events."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from auricle.api.replies import Event
from auricle.api.thresholds import OTHERS, Thresholds, by_label
from auricle.audio.floor import HOPS, SLICES, STEP
from auricle.audio.front_end import Floats
from auricle.errors import BadRequest
from auricle.task.head import Head, Scored, Scores
from auricle.task.manifest import Manifest

_GAP = SLICES  # hits that are closer make one event
_PAUSE = STEP  # a longer one parts two sounds
_EDGE = 0.01  # an event starts and ends where it is 20 dB under its peak


def resolve_thresholds(manifest: Manifest, given: Thresholds) -> Scores:
    given = by_label(given)
    if unknown := sorted(given.keys() - {OTHERS, *manifest.label_names}):
        raise BadRequest(
            f"The task has no label {unknown[0][:200]!r}. `auricle tasks show` lists its labels."
        )
    if not all(0 < value <= 1 for value in given.values()):
        raise BadRequest("A threshold must be over 0, and at most 1.")
    return np.array([given.get(x.name, given.get(OTHERS, x.threshold)) for x in manifest.labels])


class _Run:
    """The slices in which one label was heard. Each is its number and its power."""

    def __init__(self, best: Scored) -> None:
        self.best = best
        self.head: list[tuple[int, float]] = []
        self.tail: deque[tuple[int, float]] = deque(maxlen=SLICES)

    def extend(self, slices: list[tuple[int, float]]) -> None:
        self.head += slices[: SLICES - len(self.head)]
        self.tail += slices

    def span(self) -> tuple[int, int]:
        return _loud(self.head)[0], _loud(self.tail)[-1] + 1


def _loud(slices: Sequence[tuple[int, float]]) -> list[int]:
    edge = _EDGE * max(power for _, power in slices)
    return [index for index, power in slices if power >= edge]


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


class Tracker:
    """The windows that cover a hop vote on it."""

    def __init__(self, head: Head, thresholds: Scores, offset_s: float) -> None:
        self._head, self._thresholds, self._offset_s = head, thresholds, offset_s
        self._manifest = manifest = head.manifest
        self._wanted = np.array([not label.background for label in manifest.labels])
        self._voters: deque[tuple[list[float], Scored | None]] = deque(maxlen=HOPS)
        self._runs: dict[int, _Run] = {}
        self._done, self._rest, self._duration_s = 0, np.empty(0, np.float32), 0.0

    def hit(self, scored: Scored) -> int | None:
        """A window's best label, if it could make an event."""
        best = self._head.best(scored.scores)
        return (
            best if self._wanted[best] and scored.scores[best] >= self._thresholds[best] else None
        )

    def add(self, scored: Scored | None, sound: Floats, end_s: float) -> Iterator[Event]:
        """The next window. `sound` is each slice's power above the floor."""
        self._voters.append((_says(sound), scored))
        self._rest, self._duration_s = sound, end_s
        return self._settle()

    def finish(self) -> Iterator[Event]:
        while len(self._rest):
            self._voters.append(([], None))
            yield from self._settle()
        yield from self._close(list(self._runs))

    def _settle(self) -> Iterator[Event]:
        sound, self._rest = self._rest[:STEP], self._rest[STEP:]
        if sound.any() and (voted := self._vote()):
            heard = (voted.scores >= self._thresholds) & (self._thresholds > 0)
            heard[voted.scores.argmax()] |= self._head.exclusive
            for label in np.flatnonzero(heard & self._wanted).tolist():
                run = self._runs.setdefault(label, _Run(voted))
                run.best = voted if voted.scores[label] > run.best.scores[label] else run.best
                run.extend(
                    [(self._done + i, power) for i, power in enumerate(sound.tolist()) if power]
                )
        self._done += STEP
        ended = [x for x, run in self._runs.items() if self._done - run.tail[-1][0] > _GAP]
        return self._close(ended)

    def _vote(self) -> Scored | None:
        ages = enumerate(reversed(self._voters))
        voters = [(says[age], scored) for age, (says, scored) in ages if scored and says[age]]
        if not voters:
            return None
        shares = np.array([say for say, _ in voters])
        shares /= shares.sum()
        scores = np.einsum("v,vl->l", shares, [scored.scores for _, scored in voters])
        return Scored(scores, float(shares @ [scored.distance for _, scored in voters]), 1)

    def _close(self, labels: list[int]) -> Iterator[Event]:
        slice_s = self._manifest.front_end.window_s / SLICES
        for label in labels:
            if (run := self._runs.pop(label)).best.scores[label] >= self._thresholds[label]:
                start, end = run.span()
                yield Event(
                    label=self._manifest.labels[label].name,
                    score=run.best.scores[label],
                    status="uncertain" if self._head.doubtful(run.best) else "ok",
                    start_s=round(self._offset_s + start * slice_s, 4),
                    end_s=round(self._offset_s + min(end * slice_s, self._duration_s), 4),
                )

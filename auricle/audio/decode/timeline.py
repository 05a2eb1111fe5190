"""Puts frames where their timestamps say, as a player does."""

from collections.abc import Iterable, Iterator

import av

from auricle.audio.decode.faults import Faults

Stamped = tuple[float | None, av.AudioFrame]  # with its time in seconds, if it has one
Piece = av.AudioFrame | float  # or seconds of silence to add; if negative, of audio to leave out

_JITTER_S = 0.1  # above rounding, a codec's priming, and the wall clock of a browser's recorder
_ROUNDING_S = 0.002
_PROOF_S = 1.0  # timestamps that come back into line within this much audio were strays
_LEAP_S = 10.0  # FFmpeg's own bound on a step that is not a new clock


class Timeline:
    """`origin_s` is the timestamp that a player shows as 0, or None for that of the first frame.

    `exact` timestamps are counts of samples. A `broadcast`'s may start afresh at any value.
    """

    def __init__(
        self, origin_s: float | None, faults: Faults, *, exact: bool, broadcast: bool
    ) -> None:
        self._origin_s, self._faults, self._broadcast = origin_s, faults, broadcast
        self._slack_s = _ROUNDING_S if exact else _JITTER_S
        self._most_overlap_s = 0 if exact else _PROOF_S if broadcast else _LEAP_S
        self._damaged = 0  # packets, as of the last frame
        self._first_s: float | None = None
        self._next_s = 0.0  # the timestamp at which a frame would follow on
        self._pictures_s: tuple[float, float] | None = None  # their latest unbroken stretch

    def saw_picture(self, at_s: float) -> None:
        first_s, last_s = self._pictures_s or (at_s, at_s)
        self._pictures_s = first_s if abs(at_s - last_s) <= _LEAP_S else at_s, at_s

    def place(self, frames: Iterable[Stamped]) -> Iterator[Piece]:
        held: list[tuple[float, av.AudioFrame]] = []  # out of line, each with by how much
        held_s = 0.0
        for at_s, frame in frames:
            if at_s is None:
                offset_s = held[-1][0] if held else 0
            else:
                if self._first_s is None:
                    self._start(at_s)
                offset_s = at_s - self._next_s - held_s
            length_s = frame.samples / frame.sample_rate

            if abs(offset_s) > self._slack_s:
                held.append((offset_s, frame))
                held_s += length_s
                if held_s >= _PROOF_S:
                    yield from self._settle(held)
                    held, held_s = [], 0
                continue
            if held:
                yield from (stray for _, stray in held)
                self._next_s += held_s
                held, held_s = [], 0
            if self._damaged != self._faults.damaged_packets:  # so a small step is no jitter
                self._damaged = self._faults.damaged_packets
                if offset_s > _ROUNDING_S:
                    self._next_s += offset_s
                    yield offset_s
            self._next_s += length_s
            yield frame
        yield from self._settle(held)

    def _start(self, at_s: float) -> None:
        origin_s = self._origin_s
        if origin_s is None:
            origin_s = 0 if self._faults.damaged_packets else at_s  # its first frames were lost
        self._first_s = at_s
        self._next_s += min(origin_s, at_s)

    def _settle(self, held: list[tuple[float, av.AudioFrame]]) -> Iterator[Piece]:
        # Audio is left out only for timestamps that agree with each other.
        steady = bool(held) and abs(held[0][0] - held[-1][0]) <= self._slack_s
        moved_s = 0.0
        for offset_s, frame in held:
            step_s = offset_s - moved_s
            if abs(step_s) > self._slack_s:
                joined = self._is_join(step_s)
                if joined or steady or step_s > 0:
                    self._faults.joins += joined
                    if not joined:
                        yield step_s
                    self._next_s += step_s
                    moved_s = offset_s
            self._next_s += frame.samples / frame.sample_rate
            yield frame

    def _is_join(self, step_s: float) -> bool:
        at_s = self._next_s + step_s
        if step_s < 0:
            starts_again = at_s <= (self._first_s or 0) + _JITTER_S
            return starts_again or -step_s > self._most_overlap_s
        if not self._broadcast or step_s <= _LEAP_S:
            return False
        if not self._pictures_s:
            return True
        first_s, last_s = self._pictures_s
        pictures_ran_on = first_s - _LEAP_S <= self._next_s and at_s <= last_s + _LEAP_S
        return not (pictures_ran_on and last_s - first_s >= step_s / 2)

"""Two ways to read any part of a file, at the times that `Recording` gives it.

Each is for one thread at a time.
"""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

import av
import numpy as np

from auricle.audio.convert import mono, to_floats
from auricle.audio.decode import Recording
from auricle.audio.decode.container import open_part, parts
from auricle.audio.decode.faults import Faults
from auricle.audio.decode.view import View
from auricle.audio.front_end import Floats
from auricle.viewer.tiles import BASE, Grid, pack_sound, sound_bytes, unpack_sound

Opener = Callable[[], IO[bytes]]  # each call gives a file with a position of its own

MAX_DECODED_BYTES = 256 * 2**20
_LEAD_S = 0.5  # a codec needs some of the audio before the first sample that is wanted
_SLACK_S = 0.01  # between a timestamp and the count of samples
_BLOCK = 2**16
_MOST_CHANNELS = 8  # a stretch of every channel is held until it is mixed


class Irregular(Exception):
    """The file's timestamps are not the decoder's timeline, as after damage, a gap or a join."""


class Seeker:
    """Seeks by the file's timestamps, if its first and last are `duration_s` apart."""

    def __init__(self, opener: Opener, sample_rate: int, duration_s: float) -> None:
        self._opener, self._rate = opener, sample_rate
        self._length = round(duration_s * sample_rate)
        file = opener()
        weakref.finalize(self, file.close)
        with _regular():
            part = next(parts(file, Faults()))
            if not isinstance(part, View):  # an Ogg's link, which cannot seek
                part = View(file, 0, file.seek(0, os.SEEK_END))
            self._container = open_part(part, live=False)
            (self._track,) = self._container.streams.audio
            self._origin_s = _time_s(next(self._container.decode(self._track)))
            end_s = self._origin_s + duration_s
            last = self._frames(end_s - _LEAD_S, end_s + _LEAD_S)[-1]
        if abs(_time_s(last) + last.samples / sample_rate - end_s) > _SLACK_S:
            raise Irregular

    def read(self, first: int, count: int) -> Floats:
        """Fewer than `count` at the recording's end."""
        count = min(count, self._length - first)
        if first < _LEAD_S * self._rate:  # a seek to the start would lose a codec's priming
            return self._opening(first + count)[first:]
        start_s = self._origin_s + first / self._rate
        with _regular():
            frames = self._frames(start_s, start_s + count / self._rate)
            skip = round((start_s - _time_s(frames[0])) * self._rate)
            samples = _mixed(frames)
        if skip < 0 or len(samples) < skip + count - _SLACK_S * self._rate:
            raise Irregular
        return samples[skip : skip + count]

    def _opening(self, count: int) -> Floats:
        samples = np.zeros(0, np.float32)
        for block in _blocks(self._opener, self._rate):
            samples = np.concatenate([samples, block])
            if len(samples) >= count:
                break
        return samples[:count]

    def _frames(self, start_s: float, end_s: float) -> list[av.AudioFrame]:
        """Those that cover the span, and a few before it."""
        target_s = max(start_s - _LEAD_S, 0)
        self._container.seek(int(target_s / (self._track.time_base or 1)), stream=self._track)
        frames: list[av.AudioFrame] = []
        next_s = 0.0
        for frame in self._container.decode(self._track):
            at_s = _time_s(frame)
            if frame.sample_rate != self._rate or frame.layout.nb_channels > _MOST_CHANNELS:
                raise Irregular
            if frames and abs(at_s - next_s) > _SLACK_S:
                raise Irregular
            if frames or at_s + frame.samples / self._rate > target_s:
                next_s = (next_s if frames else at_s) + frame.samples / self._rate
                frames.append(frame)
                if next_s >= end_s:
                    break
        return frames


class Decoder:
    """Decodes from the start, as far as it is asked. The latest stretches wait on disk."""

    def __init__(self, opener: Opener, grid: Grid, check: Callable[[], None]) -> None:
        self._opener, self._grid, self._check = opener, grid, check
        self._slot_bytes = sound_bytes(grid.with_margins(BASE))
        self._slots = MAX_DECODED_BYTES // self._slot_bytes
        self._held: dict[int, int] = {}  # a slot -> the stretch in it
        self._stretches: Iterator[Floats] | None = None
        self._next = 0

    @cached_property
    def _disk(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def stretch(self, index: int) -> Floats:
        slot = index % self._slots
        if self._held.get(slot) != index:
            self._decode_to(index)
        self._disk.seek(slot * self._slot_bytes)
        return unpack_sound(self._disk.read(self._slot_bytes))

    def _decode_to(self, index: int) -> None:
        stretches, self._stretches = self._stretches, None  # after an error, it starts again
        if stretches is None or index < self._next:
            stretches = self._grid.stretches(_blocks(self._opener, self._grid.sample_rate))
            self._next = 0
        silence = np.zeros(self._grid.with_margins(BASE), np.float32)
        while self._next <= index:
            self._check()
            samples, slot = next(stretches, silence), self._next % self._slots
            if index - self._next < self._slots:
                self._held.pop(slot, None)
                self._disk.seek(slot * self._slot_bytes)
                self._disk.write(pack_sound(samples))
                self._held[slot] = self._next
            self._next += 1
        self._stretches = stretches


def _blocks(opener: Opener, sample_rate: int) -> Iterator[Floats]:
    with opener() as file, Recording(file) as recording:
        yield from recording.blocks(sample_rate)


@contextmanager
def _regular() -> Iterator[None]:
    """`Recording` knows what to make of damage, a second track, or frames that change shape."""
    try:
        yield
    except (av.FFmpegError, ValueError, IndexError, StopIteration) as error:
        raise Irregular from error


def _time_s(frame: av.AudioFrame) -> float:
    if frame.time is None:
        raise Irregular
    return frame.time


def _mixed(frames: list[av.AudioFrame]) -> Floats:
    converter = av.AudioResampler("fltp", frame_size=_BLOCK)
    blocks = (block for frame in [*frames, None] for block in converter.resample(frame))
    return np.concatenate([mono(to_floats(block.to_ndarray()), None) for block in blocks])

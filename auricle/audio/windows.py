"""A stream of samples -> the windows that the backbone sees, one at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from auricle.audio.front_end import Floats

TAIL = 0.05  # a tail of up to this share of a window makes no window of its own
LOUDNESS_SLICES = 50  # a window's loudness is the power of the loudest of this many slices
RIPPLE = 1e-5  # of a constant, from a resampler's rounding


@dataclass(frozen=True)
class Window:
    start: int  # samples from the start of the recording
    end: int
    samples: Floats
    power: float  # mean square, without DC; 0 for digital silence
    loudness: float

    @classmethod
    def of(cls, samples: Floats, start: int = 0, end: int | None = None) -> "Window":
        end = start + len(samples) if end is None else end
        offset = samples.mean()
        squares = np.square(samples - offset)
        if squares.max() <= (RIPPLE * offset) ** 2:
            return cls(start, end, samples, 0.0, 0.0)
        width = max(1, len(squares) // LOUDNESS_SLICES)
        slices = np.add.reduceat(squares, np.arange(0, len(squares), width))
        return cls(
            start, end, samples, float(slices.sum()) / len(squares), float(slices.max()) / width
        )

    @property
    def silent(self) -> bool:
        return self.power == 0


class Cutter:
    """Windows end to end. The last one ends with the audio, overlapping if it must."""

    def __init__(self, size: int) -> None:
        self._size, self._start = size, 0
        self._held = np.empty(0, np.float32)

    def add(self, block: Floats) -> Iterator[Window]:
        size = self._size
        self._held = np.concatenate([self._held, block]) if len(self._held) else block
        while len(self._held) >= 2 * size:
            yield Window.of(self._held[:size], self._start)
            self._held, self._start = self._held[size:], self._start + size

    def finish(self) -> Iterator[Window]:
        held, size, start = self._held, self._size, self._start
        tail = len(held) - size
        if tail <= 0:
            if len(held):
                yield Window.of(held, start)
        elif tail <= TAIL * size:
            # One window stands for all of it, and leaves out the quieter end.
            kept = held[tail:] if held[size:].var() > held[:tail].var() else held[:size]
            yield Window.of(kept, start, start + len(held))
        else:
            yield Window.of(held[:size], start)
            yield Window.of(held[tail:], start + tail)


def windows(blocks: Iterable[Floats], size: int) -> Iterator[Window]:
    cutter = Cutter(size)
    for block in blocks:
        yield from cutter.add(block)
    yield from cutter.finish()


class Slider:
    """Overlapping windows, `hops` to a window's length, each as soon as its audio is there."""

    def __init__(self, size: int, hops: int) -> None:
        self._size, self._hops = size, hops
        self._held = np.empty(0, np.float32)
        self._start = self._covered = self._count = 0

    def add(self, block: Floats) -> Iterator[Window]:
        self._held = np.concatenate([self._held, block])
        while len(self._held) >= self._size:
            yield Window.of(self._held[: self._size], self._start)
            self._count, self._covered = self._count + 1, self._start + self._size
            step = self._count * self._size // self._hops - self._start
            self._held, self._start = self._held[step:], self._start + step

    def tail(self) -> Iterator[Window]:
        """The next window as far as it has come, if it holds any audio that is new."""
        if self._start + len(self._held) > self._covered:
            yield Window.of(self._held, self._start)


def sliding(blocks: Iterable[Floats], size: int, hops: int) -> Iterator[Window]:
    """The last is short if the audio ends inside it."""
    slider = Slider(size, hops)
    for block in blocks:
        yield from slider.add(block)
    yield from slider.tail()

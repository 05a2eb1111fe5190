"""Samples -> the spectrogram tiles and the sound that the viewer's script reads.

A recording is cut into stretches, each as long as one tile of level `BASE`. A finer tile is made
from one stretch, and a coarser one from the two tiles below it, so memory does not grow with the
recording's length.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, sparse

from auricle.audio.front_end import Floats

COLUMNS, ROWS = 512, 256  # of a tile
BASE, MAX_LEVEL = 6, 24
MIN_SAMPLE_RATE = 8000  # the lowest that every browser plays
_STEPS_PER_DB = 2
_SILENCE_DB = -200

Tile = NDArray[np.int16]  # [COLUMNS, ROWS] in half decibels, with the lowest frequency first
SILENT: Tile = np.full((COLUMNS, ROWS), _STEPS_PER_DB * _SILENCE_DB, np.int16)


@dataclass(frozen=True)
class Grid:
    """Where tiles lie in time and frequency. Lengths are in samples."""

    sample_rate: int

    @property
    def frame(self) -> int:
        return 512 if self.sample_rate <= 24_000 else 1024

    @property
    def margin(self) -> int:
        """What a tile's frames reach of the audio on each side of it."""
        return self.frame // 2

    @property
    def corner_hz(self) -> float:
        """The rows are evenly spaced in log(1 + hertz / corner), as mels are."""
        return self.sample_rate / 12

    def span(self, level: int) -> int:
        return COLUMNS * (self.frame // 32) * 2**level

    def with_margins(self, level: int) -> int:
        return self.span(level) + 2 * self.margin

    def describe(self) -> dict[str, float]:
        return {
            "sample_rate": self.sample_rate,
            "corner_hz": self.corner_hz,
            "columns": COLUMNS,
            "rows": ROWS,
            "base": BASE,
            "span": self.span(0),
        }

    def stretches(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Each has its margins. Silence lies before the first and after the last."""
        size = self.with_margins(BASE)
        held, length = [np.zeros(self.margin, np.float32)], self.margin
        for block in blocks:
            held.append(block)
            length += len(block)
            while length >= size:
                samples = np.concatenate(held)
                yield samples[:size]
                held, length = [samples[self.span(BASE) :]], length - self.span(BASE)
        rest = np.concatenate(held)
        while len(rest) > self.margin:
            yield np.pad(rest, (0, size - len(rest)))
            rest = rest[self.span(BASE) :]

    def tile(self, samples: Floats) -> Tile:
        """`samples` are those of one tile, of level `BASE` at most, with their margins."""
        column = (len(samples) - 2 * self.margin) // COLUMNS
        hop = min(column, self.frame // 2)  # a wide column is the mean of several frames
        frames = sliding_window_view(samples, self.frame)[hop // 2 :: hop]
        taper, filters = _taper_and_filters(self)
        spectrum = fft.rfft((frames - frames.mean(1, keepdims=True)) * taper)
        power = np.square(spectrum.real) + np.square(spectrum.imag)
        power = power.reshape(COLUMNS, column // hop, -1).mean(1)
        decibels = 10 * np.log10((filters @ power.T).T + 10.0 ** (_SILENCE_DB / 10))
        return np.rint(_STEPS_PER_DB * decibels).astype(np.int16)


def coarser(left: Tile, right: Tile) -> Tile:
    """The louder of each two columns, so that a short call shows in a view of hours."""
    both = np.concatenate([left, right])
    return np.maximum(both[::2], both[1::2])


def pyramid(tiles: Iterable[Tile]) -> Iterator[tuple[int, int, Tile]]:
    """The tiles of level `BASE`, and all above them up to one that covers the whole recording.

    Each comes with its level and index, as soon as it is known.
    """
    waiting: dict[int, tuple[int, Tile]] = {}  # by level, for the tile on their right

    def climb(level: int, index: int, tile: Tile) -> Iterator[tuple[int, int, Tile]]:
        yield level, index, tile
        if index % 2 == 0:
            waiting[level] = index, tile
        else:
            yield from climb(level + 1, index // 2, coarser(waiting.pop(level)[1], tile))

    for index, tile in enumerate(tiles):
        yield from climb(BASE, index, tile)
    while len(waiting) > 1:
        level = min(waiting)
        index, tile = waiting.pop(level)
        yield from climb(level + 1, index // 2, coarser(tile, SILENT))


def pack_tile(tile: Tile) -> bytes:
    """The loudest value as an int16, then a byte for how far below it each lies. 255 is silence."""
    top = int(tile.max())
    below = np.where(tile == SILENT, 255, np.minimum(top - tile, 255))
    return struct.pack("<h", top) + below.astype(np.uint8).tobytes()


def pack_sound(samples: Floats) -> bytes:
    """A float32 scale, then int16 samples that fill their range, so quiet audio loses nothing."""
    scale = max(float(np.abs(samples).max()), 1e-20) / 32767
    return struct.pack("<f", scale) + np.rint(samples / scale).astype("<i2").tobytes()


def sound_bytes(samples: int) -> int:
    return 4 + 2 * samples


def unpack_sound(data: bytes) -> Floats:
    (scale,) = struct.unpack_from("<f", data)
    return np.frombuffer(data, "<i2", offset=4) * np.float32(scale)


@lru_cache(maxsize=16)
def _taper_and_filters(grid: Grid) -> tuple[Floats, sparse.csr_array]:
    """The filters are triangles, [ROWS, FFT bins]. Each is wide enough to reach a bin."""
    bins = fft.rfftfreq(grid.frame, 1 / grid.sample_rate)
    top = np.log1p(bins[-1] / grid.corner_hz)
    centres = grid.corner_hz * np.expm1((np.arange(ROWS) + 0.5) / ROWS * top)
    reach = np.maximum(np.gradient(centres), bins[1])
    filters = np.maximum(1 - np.abs(bins - centres[:, None]) / reach[:, None], 0)
    filters /= filters.sum(1, keepdims=True)
    taper = np.hanning(grid.frame + 1)[:-1]
    return (taper / taper.sum()).astype(np.float32), sparse.csr_array(filters, dtype=np.float32)

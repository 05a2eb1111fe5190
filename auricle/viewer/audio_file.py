"""Tiles and sound from any part of a recording, at the times that `Recording` gives it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import numpy as np

from auricle.audio.convert import Block
from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.errors import NotFound
from auricle.viewer.readers import Decoder, Irregular, Opener, Seeker
from auricle.viewer.tiles import (
    BASE,
    MIN_SAMPLE_RATE,
    SILENT,
    Grid,
    Tile,
    coarser,
    pack_sound,
    pack_tile,
    pyramid,
)

_KEPT_TILES = 64  # 16 MB


class AudioFile:
    """Without `duration_s`, it decodes the whole recording first, and keeps the overview.

    `check` is called between steps of a long job, and may raise to end it. `scanned` is the file to
    decode, for a caller who watches its position.
    """

    def __init__(
        self,
        opener: Opener,
        duration_s: float | None,
        check: Callable[[], None] = lambda: None,
        *,
        scanned: IO[bytes] | None = None,
    ) -> None:
        self._check, self._lock = check, threading.Lock()
        self._tiles: dict[tuple[int, int], Tile] = {}  # by level and index
        with scanned or opener() as file, Recording(file) as recording:
            self._grid = grid = Grid(max(recording.sample_rate, MIN_SAMPLE_RATE))
            if duration_s is None:
                stretches = grid.stretches(recording.blocks(grid.sample_rate))
                for level, index, tile in pyramid(map(grid.tile, stretches)):
                    check()
                    self._keep(level, index, tile)
                duration_s = recording.duration_s
        self._duration_s = duration_s
        self._decoder = Decoder(opener, grid, check)
        self._seeker: Seeker | None = None
        with suppress(Irregular):
            self._seeker = Seeker(opener, grid.sample_rate, duration_s)

    def about(self) -> dict[str, float]:
        return self._grid.describe() | {"duration_s": self._duration_s}

    def tile(self, level: int, index: int) -> bytes:
        self._require(level, index)
        return pack_tile(self._tile(level, index))

    def sound(self, index: int) -> bytes:
        self._require(BASE, index)
        margin = self._grid.margin
        return pack_sound(self._samples(BASE, index)[margin:-margin])

    def stretch(self, start_s: float, end_s: float) -> Block:
        """The samples between two times in the recording, with their rate."""
        grid, end_s = self._grid, min(end_s, self._duration_s)
        first, span = round(start_s * grid.sample_rate), grid.span(BASE)
        count = max(round((end_s - start_s) * grid.sample_rate), 1)
        with self._lock:
            if self._seeker:
                with suppress(Irregular):
                    return grid.sample_rate, self._seeker.read(first, count)
                self._seeker = None
            indices = range(first // span, (first + count - 1) // span + 1)
            whole = [self._decoder.stretch(x)[grid.margin : -grid.margin] for x in indices]
        return grid.sample_rate, np.concatenate(whole)[first % span :][:count]

    def _covers(self, level: int, index: int) -> bool:
        return index * self._grid.span(level) < self._duration_s * self._grid.sample_rate

    def _require(self, level: int, index: int) -> None:
        if not self._covers(level, index):
            raise NotFound("The recording ends before that.")

    def _tile(self, level: int, index: int) -> Tile:
        if not self._covers(level, index):
            return SILENT
        if (tile := self._tiles.get((level, index))) is not None:
            return tile
        self._check()
        if level <= BASE:
            return self._grid.tile(self._samples(level, index))
        tile = coarser(self._tile(level - 1, 2 * index), self._tile(level - 1, 2 * index + 1))
        self._keep(level, index, tile)
        return tile

    def _keep(self, level: int, index: int, tile: Tile) -> None:
        with self._lock:
            self._tiles[level, index] = tile
            if len(self._tiles) > _KEPT_TILES:
                del self._tiles[min(self._tiles)]  # the finest is the soonest made again

    def _samples(self, level: int, index: int) -> Floats:
        """Those of one tile, with its margins."""
        grid = self._grid
        size = grid.with_margins(level)
        with self._lock:
            if self._seeker:
                first = index * grid.span(level) - grid.margin
                before = max(-first, 0)
                with suppress(Irregular):
                    samples = self._seeker.read(first + before, size - before)
                    return np.pad(samples, (before, size - before - len(samples)))
                self._seeker = None
            stretch, part = divmod(index, 2 ** (BASE - level))
            return self._decoder.stretch(stretch)[part * grid.span(level) :][:size]

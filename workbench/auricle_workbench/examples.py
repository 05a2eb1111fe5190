"""An example of a sound -> windows of it, as the recordings might hold it."""

from functools import cached_property

import numpy as np

from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.errors import BadAudio
from auricle_training.prepare.cutting import filled
from auricle_workbench.index import Index
from auricle_workbench.index.excerpts import in_band, opening
from auricle_workbench.spans import Span

_BACKGROUNDS = 8
_OVER_DB = 20, 10, 15, 5  # an example over its backgrounds, in turn
_EDGE_DB = 25  # under the peak: what is fainter at either end is no part of the sound
_SLICES = 100  # in a window


class Examples:
    def __init__(self, index: Index) -> None:
        self._index, self._size = index, index.embedder.window

    def sound(self, span: Span) -> Floats:
        """Within its band, and without the quiet at each end."""
        index = self._index
        samples = index.audio(opening(span))
        if len(samples):
            samples = in_band(samples - samples.mean(), index.embedder.rate, span.band_hz)
        if not len(samples) or Window.of(samples).silent:
            raise BadAudio(f"{span.file}: The example holds no sound. Choose another.")
        width = self._size // _SLICES
        power = np.add.reduceat(np.square(samples), np.arange(0, len(samples), width))
        loud = np.flatnonzero(power >= power.max() * 10 ** (-_EDGE_DB / 10))
        return samples[loud[0] * width : (loud[-1] + 1) * width]

    def pieces(self, sound: Floats, most: int) -> list[Floats]:
        """The sound if it fits in a window, or else its loudest windows."""
        last = max(len(sound) - self._size, 0)
        starts = np.linspace(0, last, 1 + round(2 * last / self._size)).astype(int)
        windows = sorted((sound[at : at + self._size] for at in starts), key=np.var, reverse=True)
        return [x for x in windows[:most] if x.var() >= windows[0].var() / 10]

    def mixed(self, piece: Floats, number: int) -> Floats:
        """A window with the piece near its middle. Each number gives another background."""
        window = np.zeros(self._size, np.float32)
        if backgrounds := self._backgrounds:
            gain = piece.std() * 10 ** (-_OVER_DB[number % len(_OVER_DB)] / 20)
            window += backgrounds[number % len(backgrounds)] * gain
        room, shift = self._size - len(piece), (number % 3 - 1) * self._size // 10
        start = int(np.clip(room // 2 + shift, 0, room))
        window[start : start + len(piece)] += piece
        return window

    @cached_property
    def _backgrounds(self) -> list[Floats]:
        """The quieter of each two windows from all over the recordings, at an RMS of 1."""
        heard = self._index.sounding(2 * _BACKGROUNDS).values()
        found = [filled(samples - samples.mean(), self._size) for samples in heard]
        quiet = (min(found[at : at + 2], key=np.var) for at in range(0, len(found), 2))
        return [samples / samples.std() for samples in quiet]

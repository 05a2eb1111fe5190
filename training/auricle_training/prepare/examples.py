"""Every clip's windows, on disk, so that memory stays flat as the data grows."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.presets import fast_front_end
from auricle.audio.windows import Window
from auricle_training.data.clips import Clip
from auricle_training.disk_rows import DiskRows

if TYPE_CHECKING:  # the training loop runs without PyAV
    from auricle_training.prepare.cutting import Cut

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

FINGERPRINT = 256
_FINGERPRINT_FRAMES, _FINGERPRINT_MELS = 128, 64
_FINGERPRINT_SAMPLES = 2**21  # more would need longer frames than a front end may have
_CROPS = 200  # enough to show what length does to features
_REPRESENTATIVE = 0.01  # a window 20 dB under its clip's loudest may not hold what the label names


@dataclass(frozen=True)
class Example:
    clip: int
    length: int
    padded: bool  # its last tenth is padding, or digital silence
    loudness: float
    digest: bytes
    served: bool  # a server would cut this from the clip. The others are variations, to learn from
    learnt: bool  # it can stand for its clip's labels
    mixed: bool  # a variation with a negative under it


class Table(NamedTuple):
    """Every window's fields, as columns."""

    clip: Indices
    loudness: NDArray[np.float64]
    served: Mask
    learnt: Mask
    mixed: Mask


class Examples:
    """Windows are known by their numbers."""

    def __init__(self, front_end: FrontEnd, scratch: Path) -> None:
        self.size = front_end.window
        self.clips: list[Clip] = []
        self.stretches: list[bool] = []  # for each clip; see `Cut`
        self.fingerprints: list[Floats] = []  # for each clip, of unit length
        self.silent: list[Clip] = []  # these have no windows, and are not among `clips`
        self.windows: list[Example] = []
        self._crops: dict[int, int] = {}  # a window, and a variation that is a part of it
        self._samples = DiskRows(scratch, self.size)
        outlined_s = min(self.size, _FINGERPRINT_SAMPLES) / front_end.sample_rate
        outline = fast_front_end(front_end.sample_rate, outlined_s, _FINGERPRINT_FRAMES)
        coarse = {"mels": _FINGERPRINT_MELS, "fft": next_fast_len(outline.frame_length, real=True)}
        self._outline = outline.model_copy(update=coarse)

    def add_clip(self, cut: "Cut", *, every_window: bool) -> None:
        """`every_window` lets quiet windows stand for the clip too, as background's do."""
        number, loudest = len(self.clips), max(cut.windows, key=lambda window: window.loudness)
        self.clips.append(cut.clip)
        self.stretches.append(cut.stretch)
        self.fingerprints.append(self._fingerprint(loudest.samples))
        least = 0 if every_window else _REPRESENTATIVE * loudest.loudness
        for window in cut.windows:
            self._add(number, window, served=True, learnt=window.loudness >= least)
        for samples in cut.shifted:
            self.add_variation(number, samples)

    def add_variation(self, clip: int, samples: Floats, *, mixed: bool = False) -> None:
        if not (window := Window.of(samples)).silent:
            self._add(clip, window, served=False, learnt=True, mixed=mixed)

    def add_crop(self, number: int, samples: Floats) -> None:
        if not (window := Window.of(samples)).silent:
            self._crops[number] = len(self.windows)
            self._add(self.windows[number].clip, window, served=False, learnt=True)

    def keep_first(self, count: int) -> None:
        """Takes back the variations that were added since there were so many windows."""
        del self.windows[count:]
        self._samples.keep_first(count)
        vars(self).pop("table", None)

    @property
    def evened(self) -> bool:
        """Whether the labels differ in length, so that clips were cropped to match."""
        return bool(self._crops)

    def crops(self, windows: Indices) -> tuple[Indices, Indices]:
        """Some of these windows, and a shorter part of each: pairs that differ only in length."""
        whole = self.sample(windows[np.isin(windows, list(self._crops))], _CROPS)
        return whole, np.array([self._crops[number] for number in whole.tolist()], np.intp)

    def samples(self, windows: Iterable[int]) -> Iterator[Floats]:
        return (self._samples[[i]][0, : self.windows[i].length] for i in windows)

    def hashed(self, windows: Indices) -> Iterator[tuple[bytes, Floats]]:
        """Each one's digest and samples."""
        return zip((self.windows[i].digest for i in windows), self.samples(windows), strict=True)

    def loudest(self, clip: Clip) -> Floats:
        """The samples of that window which a server would cut from the clip. Silence has none."""
        windows = self.served(np.array([other == clip for other in self.clips]))
        loudest = windows[np.argsort(-self.table.loudness[windows])[:1]]
        return next(self.samples(loudest), np.empty(0, np.float32))

    @cached_property
    def table(self) -> Table:
        rows = ((x.clip, x.loudness, x.served, x.learnt, x.mixed) for x in self.windows)
        return Table(*map(np.array, zip(*rows, strict=True)))

    def served(self, clips: Mask) -> Indices:
        return np.flatnonzero(clips[self.table.clip] & self.table.served)

    def learnt(self, clips: Mask) -> Indices:
        return np.flatnonzero(clips[self.table.clip] & self.table.learnt)

    def sample(self, windows: Indices, most: int) -> Indices:
        """Labels take turns, in an order that the audio sets, so one more clip changes little."""
        turns, taken = {}, dict.fromkeys((clip.labels for clip in self.clips), 0)
        for number in sorted(windows.tolist(), key=lambda number: self.windows[number].digest):
            labels = self.clips[self.windows[number].clip].labels
            turns[number] = taken[labels] = taken[labels] + 1
        return np.sort(np.array(sorted(turns, key=turns.__getitem__)[:most], np.intp))

    def _add(
        self, clip: int, window: Window, *, served: bool, learnt: bool, mixed: bool = False
    ) -> None:
        samples = np.ascontiguousarray(window.samples, np.float32)
        digest = digest_of(samples)
        tail = samples[self.size * 9 // 10 :]
        padded = not (len(tail) and np.ptp(tail))
        self.windows.append(
            Example(clip, len(samples), padded, window.loudness, digest, served, learnt, mixed)
        )
        vars(self).pop("table", None)
        self._samples.extend(np.pad(samples, (0, self.size - len(samples)))[None])

    def _fingerprint(self, samples: Floats) -> Floats:
        """A random projection of the change between frames.

        That is a recording's own texture: a copy keeps it, and another take of a sound does not.
        """
        texture = np.diff(self._outline.spectrogram(samples[: self._outline.window])).ravel()
        texture = texture[: len(texture) // FINGERPRINT * FINGERPRINT]
        sketch: Floats = (texture * _signs(len(texture))).reshape(-1, FINGERPRINT).sum(0)
        return sketch / max(float(np.sqrt(np.square(sketch).sum())), 1e-12)


def digest_of(samples: Floats) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(samples, np.float32).data).digest()


@cache
def _signs(count: int) -> NDArray[np.int8]:
    return np.random.default_rng(0).integers(0, 2, count, np.int8) * 2 - 1

"""A task's front end: one window of samples -> the spectrogram that the backbone reads."""

from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy import fft, sparse

from auricle.api.schema import Closed

Floats = NDArray[np.float32]

MAX_SAMPLE_RATE = 384_000
MAX_WINDOW = 2**22  # samples
PRE_EMPHASIS = 0.97  # Kaldi's
_VALUES_AT_ONCE = 2**17  # in the FFTs of one step, which then stay in the CPU's cache
# A window's FFTs may take this many values, or this many for each sample. Training makes a sixth.
_FFT_VALUES, _FFT_VALUES_PER_SAMPLE = 2**23, 32


class FrontEnd(Closed):
    """Lengths are in samples. Levels are in dB, where white noise of unit variance reads 0."""

    sample_rate: int = Field(ge=1000, le=MAX_SAMPLE_RATE)
    window: int = Field(ge=256, le=MAX_WINDOW)
    frames: int = Field(ge=16, le=2048)
    hop: int = Field(ge=1, le=2**15)
    frame_length: int = Field(ge=16, le=2**15)
    taper: Literal["hamming", "hann"] = "hamming"
    convention: Literal["centred", "kaldi", "whisper"] = "centred"  # of frames and filters
    fft: int = Field(ge=16, le=2**15)
    mels: int = Field(default=128, ge=16, le=256)
    band_hz: tuple[float, float]
    mel_corner_hz: float = Field(default=700, ge=1, le=1e6)  # the scale is linear below this
    level: Literal["normalised", "kept"] = "normalised"
    # What fills a window that the audio is too short for: silence, or the audio forward and back.
    padding: Literal["silence", "mirror"] = Field(
        default="silence", exclude_if=lambda x: x == "silence"
    )
    floor_db: float = Field(default=-50, ge=-200, le=0)  # added to every bin, as faint noise is
    centre_db: float = Field(default=-20, ge=-200, le=100)  # becomes 0 at the backbone's input
    spread_db: float = Field(default=20, ge=1, le=200)  # becomes 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.band_hz
        if not 0 <= low <= high - 1 or high > self.sample_rate / 2:
            raise ValueError("the band must rise, within half the sample rate")
        if not self.hop <= self.frame_length <= self.fft:
            raise ValueError("a frame must be at least a hop, and at most the FFT's length")
        if self.frames * self.hop < self.window:
            raise ValueError("the frames must cover the window")
        if self.window_s < 0.01:
            raise ValueError("the window must last at least 10 ms")
        most = max(_FFT_VALUES, _FFT_VALUES_PER_SAMPLE * self.window)
        if self.frames * self.fft > most:
            raise ValueError(f"frames x fft may be at most {most} for this window")
        return self

    @property
    def window_s(self) -> float:
        return self.window / self.sample_rate

    @property
    def windowing(self) -> tuple[int, int]:
        """Front ends that agree on this read the same windows."""
        return self.sample_rate, self.window

    def spectrogram(self, samples: Floats) -> Floats:
        """Up to one window of samples -> [mels, frames]. Short audio is padded at the end."""
        return self.compress(self.mel_power(samples))

    def mel_power(self, samples: Floats) -> Floats:
        samples = samples - samples.mean()
        if self.padding == "mirror":
            samples = np.pad(samples, (0, self.window - len(samples)), "symmetric")
        if self.level == "normalised":
            samples /= max(np.abs(samples).max(), np.float32(1e-20))
        return self._kaldi(samples) if self.convention == "kaldi" else self._centred(samples)

    def compress(self, power: Floats) -> Floats:
        decibels: Floats = 10 * np.log10(power + self._floor)
        return (decibels - np.float32(self.centre_db)) / np.float32(self.spread_db)

    @property
    def _floor(self) -> np.float32:
        return np.float32(10 ** (self.floor_db / 10))

    def _centred(self, samples: Floats) -> Floats:
        """Frames past the audio have no power."""
        lead = self.frame_length // 2  # frame i is centred on sample i x hop
        padded = np.zeros(lead + len(samples) + self.frame_length, np.float32)
        padded[lead : lead + len(samples)] = samples
        return self._power(padded, np.zeros((self.mels, self.frames), np.float32))

    def _kaldi(self, samples: Floats) -> Floats:
        """Kaldi's fbank, as Hugging Face's AST uses it. Frames past the audio have a power of 1."""
        padded = np.pad(samples, (0, max(self.frame_length - len(samples), 0)))
        power = self._power(padded, np.ones((self.mels, self.frames), np.float32))
        return np.maximum(power - self._floor, 0)  # Kaldi clamps at the floor that `compress` adds

    def _power(self, samples: Floats, out: Floats) -> Floats:
        """Fills a column of `out` for each whole frame of the samples."""
        taper, filters = taper_and_filters(self)
        every = sliding_window_view(samples, self.frame_length)[:: self.hop][: self.frames]
        step = _VALUES_AT_ONCE // self.fft
        for start in range(0, len(every), step):
            frames = every[start : start + step]
            if self.convention == "kaldi":
                frames = frames - frames.mean(1, keepdims=True)
                before = np.hstack([frames[:, :1], frames[:, :-1]])
                frames = frames - np.float32(PRE_EMPHASIS) * before
            spectrum = fft.rfft(frames * taper, self.fft)
            power = np.square(spectrum.real) + np.square(spectrum.imag)  # np.abs is slow
            out[:, start : start + len(frames)] = filters @ power.T
        return out


@lru_cache(maxsize=64)
def taper_and_filters(front_end: FrontEnd) -> tuple[Floats, sparse.csr_array]:
    """The filters are triangles, [mels, FFT bins]."""
    shape = np.hamming if front_end.taper == "hamming" else np.hanning
    corner = front_end.mel_corner_hz
    low, high = np.log1p(np.array(front_end.band_hz) / corner)
    edges = np.linspace(low, high, front_end.mels + 2)
    bins = fft.rfftfreq(front_end.fft, 1 / front_end.sample_rate)

    def triangles(at: np.ndarray, corners: np.ndarray) -> np.ndarray:
        rows = (np.interp(at, three, [0, 1, 0]) for three in sliding_window_view(corners, 3))
        return np.fromiter(rows, (np.float64, len(at)), front_end.mels)

    if front_end.convention == "kaldi":  # a symmetric taper, and filters that are straight in mels
        taper, filters = shape(front_end.frame_length), triangles(np.log1p(bins / corner), edges)
    else:  # a periodic taper of unit energy, and filters of unit area that are straight in hertz
        taper = shape(front_end.frame_length + 1)[:-1]
        taper /= np.linalg.norm(taper)
        if front_end.convention == "whisper":
            hertz = corner * _slaney(front_end.mels)
            filters = triangles(bins, hertz) * (2 * bins[1] / (hertz[2:] - hertz[:-2]))[:, None]
            filters *= (front_end.band_hz[0] <= bins) & (bins <= front_end.band_hz[1])
        else:
            filters = triangles(bins, corner * np.expm1(edges))
            filters /= np.maximum(filters.sum(1, keepdims=True), 1e-12)
    # A sparse product is faster here, and wakes no BLAS threads to compete with the backbone's.
    return taper.astype(np.float32), sparse.csr_array(filters, dtype=np.float32)


def _slaney(mels: int) -> np.ndarray:
    """The filters' edges, from 0 to 8 times the corner: 15 mels below it, and 27 for each x 6.4."""
    per_log = 27 / np.log(6.4)
    mel = np.linspace(0, 15 + per_log * np.log(8), mels + 2)
    return np.where(mel < 15, mel / 15, np.exp((mel - 15) / per_log))

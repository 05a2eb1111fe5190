"""Tells sound from a recording's own steady noise, band by band."""

import numpy as np
from scipy import fft

from auricle.audio.front_end import Floats, FrontEnd

HOPS = 4  # windows that start within the length of one
STEP = 8  # slices in a hop
SLICES = HOPS * STEP

_BANDS = 16
_SETTLED = 3 * SLICES
_MEMORY = 12 * SLICES
_MARGIN_DB = (6, 18)
_FULL_SCALE = 3 / 16  # a slice's power at an RMS of 1: half the spectrum, under a Hann taper
SILENT = _FULL_SCALE * 2.0**-30  # one step of 16-bit audio, whose rounding sounds like clicks
_FAINT = _FULL_SCALE * 1e-4  # -40 dBFS


class Floor:
    """Keeps the power of the last windows' slices, [slices, bands]."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._slice = front_end.window / SLICES
        self._taper = np.hanning(round(2 * self._slice)).astype(np.float32)
        self._fft = fft.next_fast_len(len(self._taper), real=True)
        corner = front_end.mel_corner_hz
        low, high = np.log1p(np.array(front_end.band_hz) / corner)
        mels = np.linspace(low, high, _BANDS + 1)
        bins = np.ceil(corner * np.expm1(mels) * self._fft / front_end.sample_rate).astype(int)
        self._starts = np.unique(bins[:-1].clip(max=self._fft // 2))
        self._stop = max(bins[-1], self._starts[-1] + 1)
        self.edges_hz = np.r_[self._starts, self._stop] * front_end.sample_rate / self._fft
        self._heard = np.empty((0, len(self._starts)), np.float32)
        self._count = self._since_silence = 0  # slices

    @property
    def settled(self) -> bool:
        """Until then, what follows the start or silence could be a sound, or the floor."""
        return (self._since_silence or len(self._heard)) >= _SETTLED

    @property
    def brief(self) -> bool:
        """Whether all the audio so far is too short to show its floor."""
        return self._count < _SETTLED

    def hear(self, samples: Floats) -> Floats:
        """The slices of the next window, which starts a hop after the last. Only the end is new."""
        known = SLICES - STEP if len(self._heard) else 0
        count = max(known + 1, int(np.ceil(len(samples) / self._slice - 1e-6)))
        length = len(self._taper)
        samples = np.pad(samples, (0, max(length - len(samples), 0)), "edge")
        starts = ((np.arange(known, count) - 0.5) * self._slice).clip(0, len(samples) - length)
        frames = np.stack([samples[start : start + length] for start in starts.astype(int)])
        frames -= frames.mean(1, keepdims=True)
        spectra = fft.rfft(frames * self._taper, self._fft)[:, : self._stop]
        power = np.add.reduceat(np.square(np.abs(spectra) / length), self._starts, 1)
        self._heard = np.concatenate([self._heard, power])[-_MEMORY:]
        self._count += len(power)
        silent = power[-STEP:].sum(1).max() < SILENT
        self._since_silence = 0 if silent else self._since_silence + len(power)
        if self._since_silence >= _SETTLED:
            self._forget_silence()
        return self._heard[-count:]

    def _forget_silence(self) -> None:
        """Where faint noise goes on, the silence before it was a muted input, and not the floor."""
        totals = self._heard.sum(1)
        kept = totals >= SILENT
        kept[-_SETTLED:] = True
        if not kept.all() and np.quantile(totals[-_SETTLED:], 0.25) < _FAINT:
            self._heard = self._heard[kept]

    def ceiling(self) -> Floats:
        """For each band, the power that the steady noise stays under.

        The quietest quarter of the time stands for the noise, and its spread for how far it strays.
        """
        count = len(self._heard)
        tenth, quarter = np.sort(self._heard, 0)[[count // 10, count // 4]] + np.float32(1e-30)
        margin_db = np.clip(4 + 40 * np.log10(quarter / tenth.astype(np.float64)), *_MARGIN_DB)
        return np.maximum(quarter * 10 ** (margin_db / 10), SILENT)

"""Reads a span of a recording, at the times that `Recording` gives it."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import fft

from auricle.api.replies import problem
from auricle.audio.convert import resampled
from auricle.audio.decode import Recording
from auricle.audio.front_end import MAX_SAMPLE_RATE, Floats
from auricle.audio.presets import RATE
from auricle.errors import FILE_ERRORS, BadAudio
from auricle.viewer.audio_file import AudioFile
from auricle_workbench.spans import Span

_LONGEST_S = 60

_WORTH_SEEKING_S = 10
_RATES = RATE, 32_000, 96_000, 192_000, MAX_SAMPLE_RATE
_HEARD = 0.475  # of the sample rate: the top of a front end's band


def opening(example: Span) -> Span:
    """The part of it that is used."""
    return replace(example, end_s=min(example.end_s, example.start_s + _LONGEST_S))


def excerpt(span: Span, rate: int, duration_s: float | None = None) -> Floats:
    """As much of it as the file has. Without `duration_s`, all before it is decoded too."""
    if duration_s and _WORTH_SEEKING_S < span.start_s < duration_s - 1 / RATE:
        file = _opened(span.file, duration_s, span.file.stat().st_ctime_ns)
        return np.concatenate(list(resampled([file.stretch(span.start_s, span.end_s)], rate)))
    first = round(span.start_s * rate)
    last = round(span.end_s * rate) if math.isfinite(span.end_s) else 2**62
    pieces, at = [np.empty(0, np.float32)], 0
    with span.file.open("rb") as source, Recording(source) as recording:
        for block in recording.blocks(rate):
            if at + len(block) > first:
                pieces.append(block[max(first - at, 0) : last - at])
            if (at := at + len(block)) >= last:
                break
    return np.concatenate(pieces)


@lru_cache(maxsize=4)
def _opened(path: Path, duration_s: float, changed_ns: int) -> AudioFile:
    """Kept, as a file that cannot seek is decoded from its start. A changed one is opened anew."""
    return AudioFile(lambda: path.open("rb"), duration_s)


def in_band(samples: Floats, rate: int, band_hz: tuple[float, float] | None) -> Floats:
    if band_hz is None:
        return samples
    hz, (low, high) = fft.rfftfreq(len(samples), 1 / rate), band_hz
    gain = np.interp(hz, [0.8 * low - 1, low, high, 1.1 * high + 1], [0, 1, 1, 0])
    return fft.irfft(fft.rfft(samples) * gain, len(samples)).astype(np.float32)


def rate_for(example: Span, duration_s: float | None = None) -> int:
    """The lowest sample rate that keeps half of the example's power."""
    try:
        with example.file.open("rb") as file, Recording(file) as recording:
            own = recording.sample_rate
        samples = excerpt(opening(example), own, duration_s)
    except FILE_ERRORS as error:
        raise BadAudio(f"{example.file}: {problem(error).message}") from error
    if own <= RATE or not len(samples):
        return RATE
    power = np.square(np.abs(fft.rfft(in_band(samples - samples.mean(), own, example.band_hz))))
    below = power.cumsum(dtype=np.float64)
    median_hz = np.searchsorted(below, below[-1] / 2) * own / len(samples)
    return next((rate for rate in _RATES if median_hz < _HEARD * rate), MAX_SAMPLE_RATE)

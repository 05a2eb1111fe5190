"""Synthesises bark.wav, a first clip that needs no download: python examples/bark.py"""

import wave
from pathlib import Path

import numpy as np
from scipy import signal

RATE = 16_000
random = np.random.default_rng(0)


def bark(pitch_hz: float) -> np.ndarray:
    """A rough voice whose pitch leaps and falls, through the resonances of a muzzle."""
    t = np.linspace(0, 1, round(0.2 * RATE))
    contour = pitch_hz * (0.6 + 0.5 * np.sin(np.pi * t**0.6))
    phase = 2 * np.pi * np.cumsum(contour * random.normal(1, 0.15, len(t))) / RATE
    voice = signal.sawtooth(phase) + random.normal(0, 0.4, len(t))
    formants = (signal.iirpeak(hz, q, RATE) for hz, q in ((600, 3), (1100, 4), (1700, 6)))
    muzzle = sum(signal.lfilter(b, a, voice) for b, a in formants)
    return signal.lfilter(*signal.butter(2, 2500, fs=RATE), muzzle) * np.sin(np.pi * t**0.6) ** 2


sound = np.zeros(3 * RATE)
for start_s, pitch_hz in (0.2, 480), (0.65, 510), (1.6, 460), (2.05, 500):
    one, start = bark(pitch_hz), round(start_s * RATE)
    sound[start : start + len(one)] += one
yard = random.normal(0, 0.01, RATE // 2) * np.exp(-np.linspace(0, 6, RATE // 2))
sound += signal.fftconvolve(sound, yard)[: len(sound)]

with wave.open(str(Path(__file__).with_suffix(".wav")), "wb") as file:
    file.setparams((1, 2, RATE, len(sound), "NONE", ""))
    file.writeframes((sound / np.abs(sound).max() * 26_000).astype("<i2").tobytes())

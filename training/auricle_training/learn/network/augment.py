"""Random changes to a batch of mel power, [B, mels, frames], that should leave its labels true."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from scipy import ndimage

from auricle.audio.front_end import Floats, FrontEnd

Augmentation = Literal["shift", "gain", "equalise", "pitch", "tempo", "noise", "mask"]


def augment(
    power: Floats,
    front_end: FrontEnd,
    chosen: Collection[Augmentation],
    random: np.random.Generator,
) -> Floats:
    """Returns spectrograms."""
    power = np.stack([_vary(one, chosen, random) for one in power])
    if "noise" in chosen:  # around the floor, where recorders and codecs differ
        level = 10 ** ((front_end.floor_db + random.uniform(-25, 12, (len(power), 1, 1))) / 10)
        power += level.astype(np.float32) * random.standard_exponential(power.shape, np.float32)
    spectrograms = front_end.compress(power)
    if "mask" in chosen:
        for spectrogram in spectrograms:
            fill = spectrogram.mean()
            for view in spectrogram, spectrogram.T:
                width = random.integers(int(0.15 * len(view)))
                start = random.integers(len(view) - width)
                view[start : start + width] = fill
    return spectrograms


def _vary(power: Floats, chosen: Collection[Augmentation], random: np.random.Generator) -> Floats:
    mels, frames = power.shape
    if "shift" in chosen:
        # Rotate in time, cutting where it is quiet, so that a word or a knock stays in one piece.
        envelope = ndimage.uniform_filter1d(power.sum(0, np.float64), frames // 8, mode="wrap")
        odds = 1 / (envelope + 1e-3 * envelope.max() + 1e-30)
        power = np.roll(power, -random.choice(frames, p=odds / odds.sum()), 1)
    if "tempo" in chosen:
        speed = np.exp(random.uniform(-0.2, 0.2))
        power = _read(power.T, (np.arange(frames) - frames / 2) * speed + frames / 2).T
    if "pitch" in chosen:
        power = _read(power, np.arange(mels) + random.uniform(-4, 4) * mels / 128)
    decibels = np.full(mels, random.uniform(-5, 5) if "gain" in chosen else 0.0)
    if "equalise" in chosen:
        decibels += np.interp(np.linspace(0, 4, mels), np.arange(5), random.uniform(-4, 4, 5))
    return power * (10 ** (decibels / 10)).astype(np.float32)[:, None]


def _read(rows: Floats, positions: np.ndarray) -> Floats:
    """The nearest rows, mirrored at the ends. Blending would smooth away their texture."""
    last = len(rows) - 1
    return rows[last - np.abs(last - np.abs(np.rint(positions).astype(np.intp)))]

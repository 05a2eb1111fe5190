"""Every clip's windows as mel power, on disk, so that memory stays flat as the data grows."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import windows
from auricle.errors import BadData
from auricle_training.prepare.decode import decode_clips
from auricle_training.prepare.disk_rows import DiskRows
from auricle_training.prepare.survey import Surveyed
from auricle_training.progress import Progress

Indices = NDArray[np.intp]

FINGERPRINT = 256
_BACKGROUND_WINDOWS = 64  # from one clip, evenly spread
_REPRESENTATIVE = 0.01  # a window 20 dB under its clip's loudest may not hold what the label names


@dataclass(frozen=True)
class Examples:
    power: DiskRows  # [windows, mels, frames]
    clip: Indices  # each window's clip
    loudness: NDArray[np.float64]
    representative: NDArray[np.bool_]  # whether the window can stand for its clip's labels
    fingerprints: Floats  # [clips, FINGERPRINT], of unit length
    digest: str

    def of(self, clips: Indices, *, representative: bool = False) -> Indices:
        """The windows of these clips."""
        return np.flatnonzero(
            np.isin(self.clip, clips) & (self.representative if representative else True)
        )


@dataclass(frozen=True)
class TrainingSet:
    """Windows of `power`, each with a target row."""

    power: DiskRows
    windows: Indices
    targets: Floats
    exclusive: bool  # one label for each clip


def make_examples(
    clips: Sequence[Surveyed],
    front_end: FrontEnd,
    scratch: Path,
    progress: Progress,
    *,
    every_window: bool,
) -> Examples:
    """`every_window` lets quiet windows stand for their clip too, as normal audio's do."""
    owners, loudness, representative, digest = [], [], [], hashlib.sha256()
    fingerprints = np.zeros((len(clips), FINGERPRINT), np.float32)
    found = decode_clips([surveyed.clip for surveyed in clips], front_end.sample_rate)
    stored = DiskRows(scratch, front_end.mels, front_end.frames)
    for decoded in progress.track(found, "Making spectrograms", len(clips)):
        background = clips[decoded.index].background
        count = len(decoded.samples) / front_end.window
        step = math.ceil(count / _BACKGROUND_WINDOWS) if background else 1
        levels, loudest = [], 0.0
        for window in islice(windows([decoded.samples], front_end.window), 0, None, step or 1):
            if window.silent:
                continue
            power = front_end.mel_power(window.samples)
            stored.extend(power[None])
            digest.update(power.tobytes())
            levels.append(window.loudness)
            if window.loudness > loudest:
                loudest = window.loudness
                fingerprints[decoded.index] = _fingerprint(front_end.compress(power))
        floor = 0 if background or every_window else _REPRESENTATIVE * loudest
        owners += [decoded.index] * len(levels)
        loudness += levels
        representative += [level >= floor for level in levels]
    if not owners:
        raise BadData("The clips hold no sound in the task's band. Try another --sample-rate.")
    arrays = np.array(owners), np.array(loudness), np.array(representative)
    return Examples(stored, *arrays, fingerprints, digest.hexdigest())


def _fingerprint(spectrogram: Floats) -> Floats:
    """A random projection of the change between frames.

    That is a recording's own texture: a copy keeps it, and another take of the same sound does not.
    """
    texture = np.diff(spectrogram).ravel()
    texture = texture[: len(texture) // FINGERPRINT * FINGERPRINT]
    signs = np.random.default_rng(0).integers(0, 2, len(texture), np.int8) * 2 - 1
    sketch: Floats = (texture * signs).reshape(-1, FINGERPRINT).sum(0)
    return sketch / max(float(np.sqrt(np.square(sketch).sum())), 1e-12)

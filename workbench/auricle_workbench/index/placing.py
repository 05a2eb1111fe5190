"""Chooses the windows that are worth embedding: one centred on each sound, and enough between.

They are among those that `/detect` scores, and are a third as many. A hop is numbered from the
recording's start, and a window by the hop that it starts on.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from auricle.audio.floor import HOPS, STEP
from auricle.audio.front_end import Floats

PART = 240  # hops that are placed together, and stored together
_BANDS = 16
_PROMINENT = 1.08  # over the lowest nearby. Steady noise has peaks too, which are no sounds
_APART = HOPS - 1  # hops between two centred windows, at least


def parts(blocks: Iterable[Floats], window: int) -> Iterator[Floats]:
    """The audio that each part's windows cover, so each overlaps the next."""
    hop = window // HOPS
    size, held = (PART - 1) * hop + window, np.empty(0, np.float32)
    blocks = iter(blocks)
    for number in count():
        pieces, length = [held], len(held)
        while length < size and (block := next(blocks, None)) is not None:
            pieces.append(block)
            length += len(block)
        held = np.concatenate(pieces)
        if length > (window - hop if number else 0):
            yield held[:size]
        if length < size:
            return
        held = held[PART * hop :]


def place(samples: Floats, window: int) -> list[int]:
    """Windows that cover all of a part. The last is short if the audio ends inside it."""
    last = max(math.ceil((len(samples) - window) / (window // HOPS)), 0)
    if not last:
        return [0]
    centred = _centred(samples, window)[: last + 1]
    chosen, free = {0, last}, np.ones(last + 1, np.bool_)
    peaks = np.flatnonzero(np.diff(np.r_[True, np.diff(centred) > 0, False].astype(int)) < 0)
    lowest = sliding_window_view(np.pad(centred, HOPS, "edge"), 2 * HOPS + 1).min(1)
    peaks = peaks[centred[peaks] > _PROMINENT * lowest[peaks]]
    for peak in peaks[np.argsort(-centred[peaks], kind="stable")].tolist():
        if free[peak]:
            chosen.add(peak)
            free[max(peak - _APART + 1, 0) : peak + _APART] = False
    for one, other in pairwise(sorted(chosen)):
        steps = math.ceil((other - one) / HOPS)
        chosen.update(one + (other - one) * step // steps for step in range(steps))
    return sorted(chosen)


def _centred(samples: Floats, window: int) -> Floats:
    """For each hop's window, how much sound stands out near its middle."""
    length = window // HOPS // STEP
    slices = samples[: len(samples) // length * length].reshape(-1, length)
    power = np.square(np.abs(fft.rfft(slices * np.hanning(length).astype(np.float32))))
    edges = np.unique(np.geomspace(3, length // 2, _BANDS + 1).astype(int))
    bands = np.add.reduceat(power, edges[:-1], 1)
    usual = np.median(bands, 0) + 1e-6 * bands.mean() + 1e-30
    standing_out = np.log1p(bands / usual).sum(1)
    padded = np.pad(standing_out, (0, 2 * STEP))
    return np.correlate(padded, np.hanning(HOPS * STEP))[::STEP].astype(np.float32)

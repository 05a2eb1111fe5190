"""Blocks of samples, however they came -> one channel at a task's rate."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import soxr

from auricle.audio.front_end import Floats
from auricle.errors import BadAudio, BadRequest

_FILTER_REACH = 128  # the resampler's, in samples at the lower rate

Block = tuple[int, Floats]  # a sample rate, and mono samples at that rate


def to_floats(raw: np.ndarray) -> Floats:
    """With full scale at 1."""
    if raw.dtype.kind == "f":
        # Some tools write floats at the scale of 32-bit integers. Nothing real is louder.
        if not np.abs(raw).max() <= 2**32:
            raise BadAudio("The audio holds NaN, infinite or absurd samples. Export it again.")
        return np.ascontiguousarray(raw, np.float32)
    samples = np.multiply(raw, 2.0 ** (1 - 8 * raw.itemsize), dtype=np.float32, order="C")
    return samples - np.float32(1) if raw.dtype.kind == "u" else samples


def mono(channels: Floats, channel: int | None) -> Floats:
    """[channels, samples] -> the chosen channel, or a mix."""
    if channel is not None and not 0 <= channel < len(channels):
        raise BadRequest(
            f"There is no channel {channel}: the audio has {len(channels)}, numbered from 0."
        )
    return _mix(channels) if channel is None and len(channels) > 1 else channels[channel or 0]


def resampled(source: Iterable[Block], target: int) -> Iterator[Floats]:
    for rate, same in groupby(source, itemgetter(0)):
        blocks = map(itemgetter(1), same)
        yield from blocks if rate == target else _resample(blocks, rate, target)


class Resampler:
    """`resampled`, for blocks that are handed to it."""

    def __init__(self, target: int) -> None:
        self._blocks: deque[Block | None] = deque()
        self._samples = resampled(iter(self._blocks.popleft, None), target)

    def add(self, block: Block) -> Iterator[Floats]:
        self._blocks.append(block)
        while self._blocks:
            yield next(self._samples)

    def finish(self) -> Iterator[Floats]:
        self._blocks.append(None)
        return self._samples


def _mix(channels: Floats) -> Floats:
    """The mean of the channels, or the loudest one where they are wired to cancel."""
    mix: Floats = channels.mean(0)
    powers = channels.var(1)
    # Unrelated channels add up to the sum of their powers, and opposed ones to far less.
    cancelled = mix.var() * len(channels) ** 2 < powers.sum() / 4
    return channels[powers.argmax()] if cancelled else mix


def _resample(blocks: Iterable[Floats], source: int, target: int) -> Iterator[Floats]:
    """The first and last samples are held for a moment, or a DC offset would click at both ends."""
    resampler = soxr.ResampleStream(source, target, 1)
    common = math.gcd(source, target)  # the hold is a whole number of samples at both rates
    steps = math.ceil(_FILTER_REACH * common / min(source, target))
    held_in, held_out = steps * source // common, steps * target // common
    skip, block = held_out, None
    for index, block in enumerate(blocks):
        for chunk in [block] if index else [np.full(held_in, block[0]), block]:
            out = resampler.resample_chunk(chunk)
            yield out[skip:]
            skip = max(0, skip - len(out))
    if block is not None:
        yield resampler.resample_chunk(np.full(held_in, block[-1]), last=True)[skip:-held_out]

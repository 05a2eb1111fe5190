"""More windows to learn from, made so that a task cannot rest on what does not last.

Each follows from its own window's audio, so adding a clip leaves the others' as they were.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from auricle.audio.front_end import Floats
from auricle.audio.windows import TAIL
from auricle_training.prepare.cutting import filled
from auricle_training.prepare.examples import Examples, Mask

_LENGTH_STEPS = 8  # in a window
_MIXES = 2  # of each labelled window
_UNDER_DB = (3, 25)  # how far a mixed negative lies under the labelled sound


def even_out_lengths(examples: Examples, train: Mask) -> None:
    """Where labels differ in length, give every label the others' lengths too."""
    numbers, lengths = _originals(examples, train), defaultdict(list)
    for number in numbers:
        window = examples.windows[number]
        lengths[examples.clips[window.clip].labels].append(window.length)
    usual = {labels: int(np.median(each)) for labels, each in lengths.items()}
    step = examples.size / _LENGTH_STEPS
    # Rounded, so that one more clip seldom moves them.
    shortest, longest = (
        max(round(end(usual.values()) / step * 4), 1) * step / 4 for end in (min, max)
    )
    if longest - shortest <= max(TAIL * examples.size, 0.15 * longest):
        return
    targets = {round(x) for x in (shortest, (shortest + longest) / 2, longest)}
    for number, samples in zip(numbers, examples.samples(numbers), strict=True):
        clip = examples.windows[number].clip
        own = min(targets, key=lambda length: abs(length - usual[examples.clips[clip].labels]))
        for length in sorted(targets - {own}):
            examples.add_variation(clip, _resized(samples, length))


def mix_in_negatives(examples: Examples, train: Mask, seed: int) -> None:
    """Lay the stretches of background under the labelled windows, and under each other."""
    numbers = _originals(examples, train)
    donors = [n for n in numbers if examples.stretches[examples.windows[n].clip]]
    donors.sort(key=lambda number: examples.windows[number].digest)
    digests = [examples.windows[number].digest for number in donors]
    for number, samples in zip(numbers if donors else (), examples.samples(numbers), strict=False):
        window = examples.windows[number]
        random = np.random.default_rng([seed, *window.digest[:8]])
        for _ in range(1 if examples.stretches[window.clip] else _MIXES):
            donor = donors[bisect_left(digests, random.bytes(8)) % len(donors)]
            (under,) = examples.samples([donor])
            examples.add_variation(window.clip, _mixed(samples, under, random))


def _originals(examples: Examples, clips: Mask) -> Sequence[int]:
    windows = enumerate(examples.windows)
    return [number for number, x in windows if x.served and x.learnt and clips[x.clip]]


def _resized(samples: Floats, length: int) -> Floats:
    if length >= len(samples):
        return filled(samples, length)
    energy = np.r_[0, np.cumsum(np.square(samples - samples.mean()), dtype=np.float64)]
    start = int((energy[length:] - energy[:-length]).argmax())
    return samples[start : start + length]


def _mixed(samples: Floats, under: Floats, random: np.random.Generator) -> Floats:
    gain = samples.std() / under.std() * 10 ** (-random.uniform(*_UNDER_DB) / 20)
    mix: Floats = (under - under.mean()) * np.float32(gain)
    start = random.integers(len(mix) - len(samples) + 1)
    mix[start : start + len(samples)] += samples - samples.mean()
    return mix

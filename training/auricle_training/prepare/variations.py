"""More windows to learn from, made so that a task cannot rest on what does not last.

Each follows from its own window's audio, so adding a clip leaves the others' as they were. Only
overlaps also follow from the folds.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import soxr

from auricle.audio.front_end import Floats
from auricle.audio.windows import TAIL, Window
from auricle_training.prepare.cutting import filled, is_span
from auricle_training.prepare.examples import Examples, Indices, Mask

_ALIKE = 0.15  # of the longest label's length
_CROP_SHARE = (0.1, 0.9)  # of a window, drawn evenly in ratio
_FEW_PADDED = 0.02  # of the windows
_MOST_CROPS = 200
_MIXES = 2  # of each labelled window
_UNDER_DB = (3, 25)  # how far a mixed negative lies under the labelled sound
_OVERLAP_DB = (8, 25)  # and another labelled sound, which must be plainly the fainter
_SPEED_CHANGE = (0.04, 0.16)  # in natural logs
_MOST_SPED = _MOST_OVERLAPS = 2500  # windows
_ISOLATED_SHARE, _RAMP = (0.2, 0.7), 0.05  # of a window
_QUIET_DB = (15, 45)  # under an isolated part


def even_out_lengths(examples: Examples, train: Mask, seed: int) -> None:
    """Where labels differ in length, give each the lengths of the shortest and the longest too."""
    numbers, members = _originals(examples, train), defaultdict(list)
    for number in numbers:
        members[examples.clips[examples.windows[number].clip].labels].append(number)
    usual = {
        labels: float(np.median([examples.windows[number].length for number in each]))
        for labels, each in members.items()
    }
    ends = [end(usual, key=usual.__getitem__) for end in (min, max)]
    alike = max(TAIL * examples.size, _ALIKE * usual[ends[1]])
    donors = {labels: _Donors(examples, members[labels]) for labels in ends}
    for number in numbers:
        window = examples.windows[number]
        own = usual[examples.clips[window.clip].labels]
        for labels in (x for x in ends if abs(usual[x] - own) > alike):
            random = np.random.default_rng([seed, *window.digest[:8], 1])
            # A real clip's length: a round one would tell the variations from the real clips.
            length = examples.windows[donors[labels].draw(random)].length
            (samples,) = examples.samples([number])
            if length > window.length:
                examples.add_variation(window.clip, filled(samples, length))
            elif length < window.length:
                examples.add_crop(number, _cropped(samples, length, random))


def add_padded_windows(examples: Examples, train: Mask, seed: int) -> None:
    """A short clip is served with padding. If the data has none, give each label some crops."""
    numbers = _originals(examples, train)
    if np.mean([examples.windows[number].padded for number in numbers]) >= _FEW_PADDED:
        return
    for number in examples.sample(np.array(numbers), _MOST_CROPS).tolist():
        window = examples.windows[number]
        random = np.random.default_rng([seed, *window.digest[:8], 2])
        (samples,) = examples.samples([number])
        share = np.exp(random.uniform(*np.log(_CROP_SHARE)))
        length = max(round(share * window.length), 1)
        examples.add_variation(window.clip, _cropped(samples, length, random))


def mix_in_negatives(examples: Examples, train: Mask, seed: int) -> None:
    """Lay the stretches of background under the labelled windows, and under each other."""
    numbers = _originals(examples, train)
    if not (negatives := _negatives(examples, numbers)):
        return
    for number, samples in zip(numbers, examples.samples(numbers), strict=True):
        window = examples.windows[number]
        random = np.random.default_rng([seed, *window.digest[:8]])
        mixes = 1 if examples.stretches[window.clip] else _MIXES
        _add_mixes(examples, window.clip, [samples] * mixes, negatives, random)


def add_overlaps(examples: Examples, clips: Mask, folds: Indices, seed: int) -> None:
    """Lay one of these clips faintly under each, so that a known sound far off does not win.

    It is from the same fold, so that no head hears the clips that it is checked on.
    """
    originals = np.array(_originals(examples, clips), np.intp)
    homes = folds[examples.table.clip[originals]]
    donors = {fold: _Donors(examples, originals[homes == fold].tolist()) for fold in set(homes)}
    numbers = examples.sample(originals, _MOST_OVERLAPS).tolist()
    for number, samples in zip(numbers, examples.samples(numbers), strict=True):
        window = examples.windows[number]
        random = np.random.default_rng([seed, *window.digest[:8], 4])
        (other,) = examples.samples([donors[folds[window.clip]].draw(random)])
        under = filled(other, examples.size)
        examples.add_variation(window.clip, _overlapped(samples, under, random))


def add_speeds(examples: Examples, train: Mask, seed: int) -> None:
    """A faster and a slower copy of each window, as long as it is, and rotated in time.

    A labelled window's copies are also laid over negatives. An annotated event is not rotated: in
    two pieces, it would look like the pause between two calls.
    """
    originals = _originals(examples, train)
    negatives = _negatives(examples, originals)
    numbers = examples.sample(np.array(originals), _MOST_SPED).tolist()
    for number, samples in zip(numbers, examples.samples(numbers), strict=True):
        window = examples.windows[number]
        random = np.random.default_rng([seed, *window.digest[:8], 3])
        speeds = np.exp(random.uniform(*_SPEED_CHANGE, 2) * (1, -1))
        stretch = examples.stretches[window.clip]
        rotated = stretch or not is_span(examples.clips[window.clip])
        copies = [_at_speed(samples, speed, random, rotated=rotated) for speed in speeds]
        for copy in copies:
            examples.add_variation(window.clip, copy)
        if negatives and not stretch:
            _add_mixes(examples, window.clip, copies, negatives, random)


def isolated(samples: Floats, random: np.random.Generator) -> Floats:
    """One loud part, with quiet around it, as a word or a call has in a labelled clip."""
    length = max(round(random.uniform(*_ISOLATED_SHARE) * len(samples)), 1)
    start, ramp = _loud_start(samples, length, random), _RAMP * len(samples)
    quiet = 10 ** (-random.uniform(*_QUIET_DB) / 20)
    corners = start - ramp, start, start + length, start + length + ramp
    gain = np.interp(np.arange(len(samples)), corners, (quiet, 1, 1, quiet))
    return (samples - samples.mean()) * gain.astype(np.float32)


class _Donors:
    """Windows to draw from, by their digests, so that one more of them changes few draws."""

    def __init__(self, examples: Examples, numbers: Sequence[int]) -> None:
        self._numbers = sorted(numbers, key=lambda number: examples.windows[number].digest)
        self._digests = [examples.windows[number].digest for number in self._numbers]

    def draw(self, random: np.random.Generator) -> int:
        return self._numbers[bisect_left(self._digests, random.bytes(8)) % len(self._numbers)]


def _negatives(examples: Examples, numbers: Sequence[int]) -> list[_Donors]:
    """The stretches of background among these windows, by their folders."""
    folders = defaultdict(list)
    for number in numbers:
        if examples.stretches[clip := examples.windows[number].clip]:
            folders[examples.clips[clip].path.parent].append(number)
    return [_Donors(examples, folders[folder]) for folder in sorted(folders)]


def _add_mixes(
    examples: Examples,
    clip: int,
    sounds: Sequence[Floats],
    negatives: Sequence[_Donors],
    random: np.random.Generator,
) -> None:
    """Folders take turns, so that two minutes of wind count as much as an hour of speech."""
    for turn, samples in enumerate(sounds, int(random.integers(len(negatives)))):
        (under,) = examples.samples([negatives[turn % len(negatives)].draw(random)])
        examples.add_variation(clip, _mixed(samples, under, random), mixed=True)


def _at_speed(
    samples: Floats, speed: float, random: np.random.Generator, *, rotated: bool
) -> Floats:
    played = soxr.resample(samples - samples.mean(), speed, 1)
    if rotated:
        played = np.roll(played, random.integers(len(played)))
    return _cropped(filled(played, max(len(played), len(samples))), len(samples), random)


def _originals(examples: Examples, clips: Mask) -> Sequence[int]:
    windows = enumerate(examples.windows)
    return [number for number, x in windows if x.served and x.learnt and clips[x.clip]]


def _cropped(samples: Floats, length: int, random: np.random.Generator) -> Floats:
    start = _loud_start(samples, length, random)
    return samples[start : start + length]


def _loud_start(samples: Floats, length: int, random: np.random.Generator) -> int:
    """Of any loud part. The very loudest part of a steady sound can be told from the rest."""
    sums = np.r_[0, np.cumsum(np.square(samples - samples.mean()), dtype=np.float64)]
    energy = sums[length:] - sums[:-length]
    return int(random.choice(np.flatnonzero(energy >= energy.max() / 2)))


def _overlapped(samples: Floats, under: Floats, random: np.random.Generator) -> Floats:
    """Fainter at its loudest as well as on average, or a click would stand over a steady sound."""
    own, other = (x.loudness / x.power for x in map(Window.of, (samples, under)))
    peakier_db = max(10 * np.log10(other / own), 0)
    least, most = _OVERLAP_DB
    return _mixed(samples, under, random, (least + peakier_db, most + peakier_db))


def _mixed(
    samples: Floats, under: Floats, random: np.random.Generator, db: tuple[float, float] = _UNDER_DB
) -> Floats:
    gain = samples.std() / under.std() * 10 ** (-random.uniform(*db) / 20)
    mix: Floats = (under - under.mean()) * np.float32(gain)
    start = random.integers(len(mix) - len(samples) + 1)
    mix[start : start + len(samples)] += samples - samples.mean()
    return mix

"""Spoken words, planted in real outdoor sound at known times."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats
from auricle_training.data.clips import Clip
from auricle_workbench.spans import Span
from benchmarks.harness.audio import RATE, levelled, loud_wav, read
from benchmarks.harness.data import Data

_OUTDOORS = {"chirping_birds", "crickets", "insects", "rain", "sea_waves", "wind"}
_OVER_DB = 6, 20  # a word's RMS over its background's
_SLOT_S = 3  # that each word has, at a random place
_WORDS_IN_FILE = 20
_FRAME = RATE // 100


@dataclass(frozen=True)
class Planted:
    words: dict[Path, list[tuple[Span, str]]]

    @property
    def files(self) -> list[Path]:
        return list(self.words)

    def held(self, span: Span, word: str) -> Span | None:
        """Where the word is, if the span holds at least half of it."""
        for place, said in self.words[span.file]:
            if said == word and span.start_s <= (place.start_s + place.end_s) / 2 <= span.end_s:
                return place
        return None


def backgrounds(data: Data, microphones: Sequence[Path], fold: int) -> list[list[Floats]]:
    """Two kinds: those files, and the outdoor clips of a fold of ESC-50 that have no silence."""
    clips = [read(x.path) for x in data.folds(fold) if x.labels[0] in _OUTDOORS]
    steady = [x for x in clips if min(map(np.std, np.array_split(x, 10))) > 0.05 * x.std()]
    return [kind for kind in ([read(path) for path in microphones], steady) if kind]


def plant(folder: Path, clips: Sequence[Clip], kinds: Sequence[Sequence[Floats]]) -> Planted:
    """The background changes every few seconds."""
    folder.mkdir()
    random, words = np.random.default_rng(0), defaultdict(list)
    order = random.permutation(len(clips))
    for number, first in enumerate(range(0, len(clips), _WORDS_IN_FILE)):
        path, own = folder / f"{number}.wav", order[first : first + _WORDS_IN_FILE]
        audio = np.empty(0, np.float32)
        while len(audio) < len(own) * _SLOT_S * RATE:
            kind = kinds[int(random.integers(len(kinds)))]
            audio = np.r_[audio, levelled(kind[int(random.integers(len(kind)))])]
        audio = audio[: len(own) * _SLOT_S * RATE]
        for slot, clip in enumerate(clips[index] for index in own):
            sound = levelled(tight(read(clip.path))) * 10 ** (random.uniform(*_OVER_DB) / 20)
            start = round((slot * _SLOT_S + random.uniform(0.3, _SLOT_S - 1.3)) * RATE)
            audio[start : start + len(sound)] += sound
            place = Span(path, start / RATE, (start + len(sound)) / RATE)
            words[path].append((place, clip.labels[0]))
        write(path, audio)
    return Planted(dict(words))


def examples(folder: Path, clips: Sequence[Clip]) -> Iterator[tuple[Span, str]]:
    """Each clip as a file of its own, tightly cut."""
    for number, clip in enumerate(clips):
        path = write(folder / f"example-{number}.wav", tight(read(clip.path)))
        yield Span(path, 0, np.inf), clip.labels[0]


def tight(samples: Floats) -> Floats:
    """From the first to the last 10 ms that are within 25 dB of the loudest."""
    power = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME).var(1)
    loud = np.flatnonzero(power >= power.max() * 10**-2.5)
    return samples[loud[0] * _FRAME : (loud[-1] + 1) * _FRAME]


def write(path: Path, audio: Floats) -> Path:
    path.write_bytes(loud_wav(audio))
    return path

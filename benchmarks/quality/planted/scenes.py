"""Real calls over real backgrounds, as recordings with Raven tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import ndimage, signal

from auricle.audio.front_end import Floats
from benchmarks.harness.audio import RATE, levelled, loud_wav, read
from benchmarks.harness.bench import Bench
from tests.makers import tone

Box = tuple[float, float]  # seconds

GAP_S = 0.6  # from the end of a call to the start of the next
_PARTS = 0, 0.4, 0.7, 1  # of the calls and of the backgrounds: to train, to tune and to test
_OVER_DB = 6, 20  # a call's RMS over its background's
_UNEVEN_DB = 3  # how far one call can be from the level of its run
_SPEED = 0.96, 1.04
_FRAME = RATE // 100
_CALL_S = 0.15, 1.0
_NEAR_PEAK = 10 ** (-20 / 10)


@dataclass(frozen=True)
class Sound:
    data_set: str
    label: str
    band_hz: tuple[int, int]  # where its calls are told from the rest of their recordings
    pause_s: float  # the longest inside one call


SOUNDS = {
    "cuckoo": Sound("birds", "Common Cuckoo", (400, 900), 0.4),
    "rook": Sound("birds", "Rook", (1000, 2500), 0.05),
    "bark": Sound("esc50", "dog", (300, 3000), 0.05),
    "stop": Sound("speech-commands", "stop", (200, 6000), 0.3),
    "go": Sound("speech-commands", "go", (200, 6000), 0.3),
}


class Scenes:
    """No call and no background is in two parts, nor a call in two of a part's recordings."""

    def __init__(self, bench: Bench, name: str, seed: int) -> None:
        self._bench, self._name, self._seed = bench, name, seed
        outdoors = [x.path for x in bench.data.clips("drones") if x.labels == ("BACKGROUND",)]
        birds = [x for x in bench.data.clips("birds") if x.labels != (SOUNDS[name].label,)]
        self._outdoors = np.roll(np.array(outdoors), 7 * seed).tolist()  # neighbours are alike
        self._birds = self._shuffled([clip.path for clip in birds])

    def write(self, part: int, count: int, seconds: int, decoy: str | None = None) -> Path:
        """With `decoy`, every other run of calls is of that sound, and is not annotated."""
        folder = self._bench.scratch / f"{self._name}-{self._seed}-{part}-{decoy}"
        folder.mkdir()
        calls = [_part(self._calls(x), part) for x in (self._name, decoy) if x]
        outdoors, birds = _part(self._outdoors, part), _part(self._birds, part)
        for number in range(count):
            random = np.random.default_rng([self._seed, part, number])
            beds = outdoors[number % len(outdoors)], birds[number % len(birds)]
            audio = levelled(np.sum([levelled(stretched(read(x), seconds)) for x in beds], 0))
            boxes = _plant(audio, [x[number % len(x) :: count] for x in calls], random)
            write_recording(folder / f"{number}.wav", audio, self._name, boxes)
        return folder

    def _calls(self, name: str) -> list[Floats]:
        if self._bench.tiny:
            return [tone(500 * (1 + list(SOUNDS).index(name)), 0.6, seed=x) for x in range(9)]
        sound = SOUNDS[name]
        clips = [x for x in self._bench.data.clips(sound.data_set) if x.labels == (sound.label,)]
        # A species has two or three recordings, so its calls are dealt out. Others go by source.
        if sound.data_set == "birds":
            return self._shuffled([x for clip in clips for x in _cut(read(clip.path), sound)])
        sources = self._shuffled(list({clip.group: clip for clip in clips}.values()))[:120]
        return [call for clip in sources for call in list(_cut(read(clip.path), sound))[:1]]

    def _shuffled[T](self, items: Sequence[T]) -> list[T]:
        return [items[i] for i in np.random.default_rng(self._seed).permutation(len(items))]


def stretched(samples: Floats, seconds: float) -> Floats:
    """Cut, or played forward and back."""
    length = round(seconds * RATE)
    return np.pad(samples[:length], (0, max(length - len(samples), 0)), "symmetric")


def write_recording(path: Path, audio: Floats, label: str, boxes: Sequence[Box]) -> None:
    path.write_bytes(loud_wav(audio))
    rows = ["Selection\tBegin Time (s)\tEnd Time (s)\tSpecies"]
    rows += (f"{n}\t{start:.3f}\t{end:.3f}\t{label}" for n, (start, end) in enumerate(boxes, 1))
    path.with_suffix(".Table.1.selections.txt").write_text("\n".join(rows) + "\n")


def _part[T](items: Sequence[T], part: int) -> Sequence[T]:
    first, last = (round(share * len(items)) for share in _PARTS[part : part + 2])
    return items[first:last]


def _cut(samples: Floats, sound: Sound) -> Iterator[Floats]:
    """What is within 20 dB of the recording's peak, in the sound's band, and as long as a call."""
    band = signal.sosfiltfilt(
        signal.butter(4, sound.band_hz, "band", fs=RATE, output="sos"), samples
    )
    power = np.square(band[: len(band) // _FRAME * _FRAME]).reshape(-1, _FRAME).mean(1)
    loud = power > _NEAR_PEAK * power.max()
    joined = loud | ndimage.binary_closing(loud, np.ones(round(sound.pause_s * RATE / _FRAME)))
    for (frames,) in ndimage.find_objects(ndimage.label(joined)[0]):
        call = samples[frames.start * _FRAME : frames.stop * _FRAME]
        if _CALL_S[0] <= len(call) / RATE <= _CALL_S[1]:
            yield call * signal.windows.tukey(len(call), 2 * _FRAME / len(call))


def _plant(
    audio: Floats, kinds: Sequence[Sequence[Floats]], random: np.random.Generator
) -> list[Box]:
    """Adds runs of four to eight calls, of each kind in turn. Gives the first kind's boxes."""
    boxes: list[Box] = []
    at_s = random.uniform(0.5, 3)
    for run in range(len(audio)):
        kind, over_db = run % len(kinds), random.uniform(*_OVER_DB)
        for _ in range(random.integers(4, 9)):
            call = kinds[kind][int(random.integers(len(kinds[kind])))]
            call = soxr.resample(call, RATE * random.uniform(*_SPEED), RATE)
            start, end_s = round(at_s * RATE), at_s + len(call) / RATE
            if start + len(call) > len(audio):
                return boxes
            own_db = over_db + random.uniform(-_UNEVEN_DB, _UNEVEN_DB)
            audio[start : start + len(call)] += levelled(call) * 10 ** (own_db / 20)
            boxes += [] if kind else [(at_s, end_s)]
            at_s = end_s + GAP_S
        at_s += random.uniform(3, 7)
    return boxes

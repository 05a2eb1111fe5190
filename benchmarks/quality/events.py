"""How well `/detect` finds sounds over real backgrounds. This needs --data."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats
from auricle_training.data.clips import Clip
from auricle_training.measure.events.sweep import Tally
from auricle_training.measure.events.truth import Annotated
from benchmarks.harness.audio import RATE, levelled, loud_wav, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw, write_folders

_OVER_DB = 20, 10, 0
_CLIPS_AT_ONCE = 50  # in one recording
_ALL = [(0.0, math.inf)]


def words(bench: Bench) -> Rows:
    """Every test clip of `keywords`, over backgrounds that it has not heard, through /detect."""
    return _events(bench, "keywords", bench.data.words("test"), 1)


def taught(bench: Bench) -> Rows:
    """As `words`, for a task that `--method linear` makes from 20 clips a word, with negatives.

    The words to find are the validation list's.
    """
    data, flags = bench.data, []
    for name, paths in ("speech", data.learnt_speech()), ("outdoors", data.learnt_outdoors()):
        write_folders([Clip(path, (name,)) for path in paths], bench.scratch)
        flags += ["--negatives", str(bench.scratch / name)]
    clips = write_folders(draw(data.words("train"), 20)[0], bench.scratch / "clips")
    bench.client.publish(bench.train(clips, "--method", "linear", *flags), "taught")
    return _events(bench, "taught", data.words("validation"), 1)


def sounds(bench: Bench) -> Rows:
    """Every test clip of `esc50`, over backgrounds that it has not heard, through /detect."""
    return _events(bench, "esc50", bench.data.folds(5), 5)


def _events(bench: Bench, task: str, clips: Sequence[Clip], clip_s: float) -> Rows:
    data, clips = bench.data, clips[: bench.size(len(clips), 2)]
    backgrounds = {"speech": data.held_out_speech(), "outdoors": data.held_out_outdoors()}
    for name, paths in backgrounds.items():
        background = np.concatenate([levelled(read(path)) for path in paths])
        trials = {"no clips": iter([(background, Annotated(Path(name), {}, _ALL))])}
        trials |= {f"{db} dB": _recordings(clips, clip_s, background, db) for db in _OVER_DB}
        for level, recordings in trials.items():
            tally = Tally()
            for audio, truth in recordings:
                found = bench.client.detect(loud_wav(audio), task)
                tally.add(truth, found.events, found.duration_s)
            figures = tally.total.figures(tally.hours)
            yield {
                "background": name,
                "clips over it by": level,
                "minutes": 60 * tally.hours,
                "recall": figures.get("recall"),
                "false alarms": figures["false_alarms"],
                "an hour": figures["false_alarms_per_hour"],
            }


def _recordings(
    clips: Sequence[Clip], clip_s: float, background: Floats, over_db: float
) -> Iterator[tuple[Floats, Annotated]]:
    """Each clip at a random time in a slot of its own. Every level gets the same times."""
    random = np.random.default_rng(0)
    order, slot = random.permutation(len(clips)), round(3 * clip_s * RATE)
    for first in range(0, len(clips), _CLIPS_AT_ONCE):
        own = [clips[index] for index in order[first : first + _CLIPS_AT_ONCE]]
        audio = np.resize(np.roll(background, -first * slot), (len(own) + 1) * slot)
        spans = defaultdict(list)
        for number, clip in enumerate(own, start=1):
            sound = levelled(read(clip.path))[: slot // 3] * 10 ** (over_db / 20)
            start = number * slot + int(random.integers(slot // 4))
            audio[start : start + len(sound)] += sound
            spans[clip.labels[0]].append((start / RATE, (start + len(sound)) / RATE))
        yield audio, Annotated(own[0].path, spans, _ALL)

"""How well `/detect` finds sounds that were planted in noise. These need --data."""

from typing import NamedTuple

import numpy as np

from auricle.api.replies import Event
from auricle.audio.front_end import Floats
from benchmarks.harness.audio import RATE, faint_noise, read
from benchmarks.harness.bench import Bench, Rows
from tests.makers import wav

_SLICE = RATE // 50


class Planted(NamedTuple):
    label: str
    start_s: float
    onset_s: float  # when it first comes within 20 dB of its peak
    end_s: float


def planted(bench: Bench) -> Rows:
    """Twenty fold-5 clips that `/classify` gets right, at random times in 30 minutes of noise."""
    noises = [("white", 0, -60), ("pink", 0.5, -50), ("brown", 1, -45), ("white", 0, -70)]
    client = bench.client
    right = [c for c in bench.data.folds(5) if client.classify(c.path, "esc50").label in c.labels]
    order = np.random.default_rng(0).permutation(len(right))
    for seed, (colour, slope, level_db) in enumerate(noises * 2):
        random = np.random.default_rng(seed)
        audio = faint_noise(1800, slope, level_db, random)
        clips = [right[i] for i in order[20 * seed :][:20]]
        # Random times, at least 6 s apart.
        starts = np.sort(random.uniform(0, 1800 - 20 * 6, 20)) + 6 * np.arange(20)
        truth = [
            _plant(audio, read(clip.path), clip.labels[0], start, random)
            for clip, start in zip(clips, starts, strict=True)
        ]
        found, false = _match(truth, client.detect(wav(audio), "esc50").events)
        timely = sum(abs(event.start_s - sound.onset_s) <= 1 for sound, event in found)
        yield {
            "noise": f"{colour}, {level_db} dBFS",
            "found": len(found),
            "within 1 s": timely,
            "false": len(false),
        }


def spotting(bench: Bench) -> Rows:
    """`keywords` on an hour's stream of pink noise, with the test list, other words and noises."""
    clips = [c for c in bench.data.clips("speech-commands") if c.split == "test"]
    words = len(clips)
    clips += bench.data.clips("speech-commands-other")
    random = np.random.default_rng(0)
    audio, step_s = faint_noise(3600, 0.5, -55, random), 3600 / len(clips)
    truth = [
        _plant(audio, read(clips[i].path)[: 2 * RATE], clips[i].labels[0], start, random)
        for n, i in enumerate(random.permutation(len(clips)))
        for start in [n * step_s + random.uniform(0, step_s - 2)]
    ]
    client = bench.client
    messages = client.stream([wav(audio)[44:]], "keywords", sample_rate=RATE)
    events = [message for message in messages if message.type == "event"]
    for name, kept in {
        "every event": events,
        "status ok": [event for event in events if event.status == "ok"],
        "score of 0.9 or more": [event for event in events if event.score >= 0.9],
    }.items():
        found, false = _match(truth, kept)
        others = [sound for sound in truth if sound.label == "other-words"]
        yield {
            "counting": name,
            "recall": len(found) / words,
            "false alarms an hour": len(false),
            "of them on other words": sum(any(_overlap(x, e) for x in others) for e in false),
        }


def _plant(
    audio: Floats, clip: Floats, label: str, start_s: float, random: np.random.Generator
) -> Planted:
    clip = clip - clip.mean()
    audio[round(start_s * RATE) :][: len(clip)] += random.uniform(0.2, 0.8) * clip / abs(clip).max()
    power = np.add.reduceat(np.square(clip), np.arange(0, len(clip), _SLICE))
    onset_s = start_s + np.argmax(power > power.max() / 100) * _SLICE / RATE
    return Planted(label, start_s, float(onset_s), start_s + len(clip) / RATE)


def _overlap(sound: Planted, event: Event) -> bool:
    return event.start_s < sound.end_s and event.end_s > sound.start_s


def _match(truth: list[Planted], events: list[Event]) -> tuple[list, list[Event]]:
    """Each sound with its first event of the right label, and every other event."""
    left, found = list(events), []
    for sound in truth:
        if event := next((e for e in left if e.label == sound.label and _overlap(sound, e)), None):
            left.remove(event)
            found.append((sound, event))
    return found, left

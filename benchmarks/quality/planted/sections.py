"""Whether events can be counted, a tuned threshold holds, and a steady sound is reported."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from auricle_training.measure.events.counts import shared_s
from benchmarks.harness.audio import RATE, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import write_folders
from benchmarks.harness.tasks import read_task
from benchmarks.quality.planted.scenes import Scenes, stretched
from tests.makers import wav

_TRAIN, _TUNE, _TEST = range(3)
_FLIGHT_S = 60
# Seconds of background before and after the flight. A negative start is in mid-flight.
_STARTS = (0, 0), (0, 30), (2, 10), (30, 0), (-27, 10), (-52, 30)


def calls(bench: Bench) -> Rows:
    """Trained on Raven tables of calls 0.6 s apart. The test has other calls and backgrounds."""
    for sound in bench.size(("cuckoo", "rook", "stop"), ("cuckoo",)):
        yield counted(bench, sound, seed=0)


def tuning(bench: Bench) -> Rows:
    """Tuned for 90% precision, among sounds that training never heard, and tried on others.

    Where the goal is "missed", `tune` said that no threshold meets it, and exited with 1.
    """
    trials = [("rook", "bark", 0), ("rook", "bark", 1), ("stop", "go", 0)]
    for sound, decoy, seed in bench.size(trials, [("cuckoo", "go", 0)]):
        yield tuned(bench, sound, decoy, seed)


def drone(bench: Bench) -> Rows:
    """Trained on clips of drones and of background. A flight is made of clips that it never had."""
    return flights(bench, seed=0)


def counted(bench: Bench, sound: str, seed: int) -> dict[str, Any]:
    scenes = Scenes(bench, sound, seed)
    task = _train(bench, scenes)
    test = scenes.write(_TEST, *bench.size((6, 30), (1, 8)))
    figures = bench.evaluate(task, test, "--events")["overall"]
    return {
        "sound": sound,
        "calls": figures["annotated"],
        "precision": figures.get("precision"),
        "recall": figures["recall"],
        "F1": figures["f1"],
        "F1 that train gave": read_task(task).manifest.evidence.events["f1"],
    }


def tuned(bench: Bench, sound: str, decoy: str, seed: int) -> dict[str, Any]:
    scenes, out = Scenes(bench, sound, seed), bench.scratch / f"{sound}-{seed}.safetensors"
    task = _train(bench, scenes)
    tune, test = (scenes.write(x, *bench.size((6, 40), (1, 8)), decoy) for x in (_TUNE, _TEST))
    with suppress(RuntimeError):  # a missed goal exits with 1, and still writes the file
        bench.auricle("tune", task, tune, "--min-precision", 0.9, "--out", out)
    chosen = read_task(out).manifest.evidence.model_dump()["tuning"]["labels"][sound]
    after = bench.evaluate(out, test, "--events")["labels"][sound]
    usual = next(x.threshold for x in read_task(task).manifest.labels if x.name == sound)
    before = min(after["curve"], key=lambda point: abs(point["threshold"] - usual))
    return {
        "sound": sound,
        "among": decoy,
        "seed": seed,
        "calls": after["annotated"],
        "precision before": before.get("precision"),
        "recall before": before["recall"],
        "threshold": chosen["threshold"],
        "goal": chosen["verdict"],
        "precision": after["precision"],
        "recall": after["recall"],
    }


def flights(bench: Bench, seed: int) -> Rows:
    learnt, beds = [], {}
    for label in "DRONE", "BACKGROUND":
        clips = [x for x in bench.data.clips("drones") if x.labels == (label,)]
        order = np.roll(np.arange(len(clips)), 7 * seed)  # neighbours may be from one flight
        split = round(0.7 * len(clips))
        learnt += [clips[i] for i in order[:split]]
        beds[label] = np.concatenate([read(clips[i].path) for i in order[split:]])
    task = bench.train(write_folders(learnt, bench.scratch / f"drones-{seed}"))
    (folder := bench.scratch / f"flights-{seed}").mkdir()
    scale, spans = bench.size(1.0, 0.1), {}
    for before_s, after_s in _STARTS:
        flying = stretched(beds["DRONE"], scale * _FLIGHT_S)[
            round(scale * RATE * max(-before_s, 0)) :
        ]
        before = stretched(beds["BACKGROUND"], scale * max(before_s, 0))
        after = stretched(beds["BACKGROUND"][::-1], scale * after_s)
        path = folder / f"{before_s}_{after_s}.wav"
        path.write_bytes(wav(np.concatenate([before, flying, after])))
        spans[path.name] = len(before) / RATE, (len(before) + len(flying)) / RATE
    for line in bench.auricle("detect", folder, "--task", task, "--json").splitlines():
        found = json.loads(line)
        start_s, end_s = flight = spans[Path(found["file"]).name]
        events = [(x["start_s"], x["end_s"]) for x in found["events"]]
        inside_s = shared_s(events, [flight])
        yield {
            "flies from (s)": start_s,
            "to": end_s,
            "of": found["duration_s"],
            "events": len(events),
            "share of the flight reported": inside_s / (end_s - start_s),
            "reported outside it (s)": sum(end - start for start, end in events) - inside_s,
        }


def _train(bench: Bench, scenes: Scenes) -> Path:
    return bench.train(scenes.write(_TRAIN, *bench.size((6, 30), (2, 8))))

"""Whether tasks keep their answers on a server that may run them in int8."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from auricle import Local, defaults
from auricle.task.head import Head, Scored
from auricle_training.data.clips import Clip
from auricle_training.labels import NORMAL
from auricle_training.measure.metrics import Verdict, judge
from benchmarks.harness.audio import RATE, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import Data, draw, write_folders
from benchmarks.harness.tasks import (
    SHIPPED,
    arithmetic,
    describe,
    make_store,
    read_task,
)
from tests.makers import wav

_ANIMALS = {"dog", "rooster"}
_PIECE = 5 * RATE


@dataclass(frozen=True)
class _Case:
    train: Sequence[Clip] | Path  # or the task, if it is trained already
    test: Sequence[Clip]
    flags: Sequence[str] = ("--method", "linear")
    in_pieces: bool = False  # a few long recordings, which are tested as many short ones


def int8(bench: Bench) -> Rows:
    """Ten tasks on held-out clips, served with the precision `int8` and with `fp32`.

    A CPU without VNNI simulates int8. A task that failed its trial in training is served in floats.
    Trained files are kept in benchmarks/results/int8/: delete that after a change to training.
    """
    store, cases = make_store(bench.scratch / "store", {}), _cases(bench.data)
    lowered, exact = Local(store, precision="int8"), Local(store, precision="fp32")
    for task in bench.size(list(cases), ["keywords", "esc10-multi-label"]):
        case = cases[task]
        file = read_task(path := _trained(bench, task, case))
        exact.publish(path, task)
        ours, floats = (_verdicts(local, task, file.head(), case) for local in (lowered, exact))
        pairs, record = list(zip(ours, floats, strict=True)), file.manifest.evidence.int8
        yield {
            "task": task,
            "model": describe(file),
            "output": file.manifest.output,
            "clips": len(pairs),
            "its trial": "none" if not record else "passed" if record.passed else "failed",
            "served in": arithmetic(lowered.engine, file),
            "accuracy": _accuracy(ours),
            "fp32 accuracy": _accuracy(floats),
            "same labels": np.mean([a.found == b.found for a, b in pairs]),
            "most that a score moved": max(np.abs(a.scores - b.scores).max() for a, b in pairs),
        }


def _cases(data: Data) -> dict[str, _Case]:
    """Several tasks have the same clips, whose features training then finds in its cache."""
    words = draw(data.words("train"), 30)[0], data.words("validation")
    sounds = data.esc10(1, 2, 3), data.esc10(4, 5)
    tagged = [list(map(_tagged, clips)) for clips in sounds]
    gear = data.clips("gear")
    healthy = [clip for clip in gear if NORMAL in clip.labels][:5]
    whisper, vit_s = (
        ("--method", "linear", "--backbone", name) for name in (defaults.WHISPER, defaults.VIT_S)
    )
    return {
        "esc50": _Case(SHIPPED["esc50"], data.folds(5)),
        "keywords": _Case(SHIPPED["keywords"], data.words("test")),
        "words-whisper": _Case(*words, whisper),
        "words-vit-s": _Case(*words, vit_s),
        "esc10-whisper": _Case(*sounds, whisper),
        "esc10-vit-s": _Case(*sounds, vit_s),
        "esc10-multi-label": _Case(tagged[0], tagged[1]),
        "drones": _Case(
            *draw(data.clips("drones"), len(data.clips("drones")) // 5), in_pieces=True
        ),
        "gear": _Case(
            healthy, [x for x in gear if x not in healthy], ("--method", "anomaly"), in_pieces=True
        ),
        "words-3-epochs": _Case(*words, ("--profile", "fast", "--epochs", "3")),
    }


def _tagged(clip: Clip) -> Clip:
    return replace(clip, labels=(*clip.labels, "animal")) if clip.labels[0] in _ANIMALS else clip


def _trained(bench: Bench, task: str, case: _Case) -> Path:
    if isinstance(case.train, Path):
        return case.train
    if not (out := bench.kept / "int8" / f"{task}.safetensors").exists():
        bench.train(write_folders(case.train, bench.scratch / task), *case.flags, out=out)
    return out


def _verdicts(local: Local, task: str, head: Head, case: _Case) -> list[Verdict]:
    names, verdicts = head.manifest.label_names, []
    for clip in case.test:
        for audio in _pieces(clip.path) if case.in_pieces else [clip.path.read_bytes()]:
            reply = local.classify(audio, task, top_k=len(names))
            scores = {prediction.label: prediction.score for prediction in reply.predictions}
            scored = Scored(np.array([scores[x] for x in names]), 0, 1) if reply.label else None
            verdicts.append(judge(head, clip, scored, {NORMAL}))
    return verdicts


def _pieces(path: Path) -> list[bytes]:
    samples = read(path)
    return [wav(piece) for piece in np.array_split(samples, max(1, round(len(samples) / _PIECE)))]


def _accuracy(verdicts: Sequence[Verdict]) -> float:
    """A multi-label task must have every label right."""
    return float(np.mean([verdict.found == set(verdict.truth) for verdict in verdicts]))

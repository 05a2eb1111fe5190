"""How long training takes, and how good the methods that take seconds are."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from auricle.task.file import TaskFile
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import (
    shipped,
)
from tests.makers import noise, tone, wav
from tests.servers import COMMAND

_STEPS = 4


def training(bench: Bench) -> Rows:
    """`auricle train` from its start to its exit, on 250 synthetic 5 s clips in five classes."""
    for i in range(250):
        path = bench.scratch / "clips" / str(i % 5) / f"{i}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(wav(tone(300 * (1 + i % 5), 5, seed=i) + noise(5, seed=i)))
    for flags in ["--method", "linear"], ["--epochs", "3"]:
        yield {"flags": " ".join(flags), "s": _train(bench, bench.scratch / "clips", *flags)["s"]}


def probes(bench: Bench) -> Rows:
    """`--method linear` on each ESC-50 fold, and `--method anomaly` on each ESC-10 class."""
    runs = [
        _train(bench, bench.data / "esc50", "--method", "linear", "--test-fold", str(f))
        for f in range(1, 6)
    ]
    yield from (
        {"run": f"linear, fold {f}", "accuracy": r["accuracy"], "s": r["s"]}
        for f, r in enumerate(runs, 1)
    )
    yield {"run": "linear, mean", "accuracy": np.mean([run["accuracy"] for run in runs])}

    # Normal: one class's clips in folds 1 to 4. Tested: all ten classes in fold 5.
    ten = sorted(path.name for path in (bench.data / "esc10-originals").iterdir() if path.is_dir())
    clips = [c for c in bench.data.clips("esc50") if c.labels[0] in ten]
    areas = []
    for normal in ten:
        rows = [
            f"{c.path},{'normal' if normal in c.labels else 'other'},{c.fold},{c.group}"
            for c in clips
            if c.fold == 5 or normal in c.labels
        ]
        (table := bench.scratch / "anomaly.csv").write_text(
            "\n".join(["file,label,fold,group", *rows])
        )
        run = _train(bench, table, "--method", "anomaly", "--test-fold", "5")
        areas.append(run["auc"])
        yield {"run": f"anomaly, {normal}", "AUC": run["auc"], "s": run["s"]}
    yield {"run": "anomaly, mean", "AUC": np.mean(areas)}


def recipes(bench: Bench) -> Rows:
    """ESC-50 with fold 5 held out. Ours runs whole with one epoch, and the rest are multiplied."""
    data, evidence = read_data(bench.data / "esc50"), shipped("esc50").manifest.evidence
    ours, begun, epochs = _Stopwatch(), time.perf_counter(), evidence.recipe["epochs"]
    train(data, Options("bench", test_fold=5, epochs=1), bench.scratch / "fast", ours)
    yield {
        "recipe": f"the default, {epochs} epochs",
        "minutes": (time.perf_counter() - begun + (epochs - 1) * ours.seconds) / 60,
        "accuracy": evidence.metrics["accuracy"],
    }
    with suppress(_Enough):
        options = Options("bench", profile="paper", test_fold=5)
        train(data, options, bench.scratch / "paper", paper := _Stopwatch(_STEPS))
    yield {"recipe": f"the paper's, from {_STEPS} of its steps", "minutes": paper.seconds / 60}


class _Enough(Exception):
    pass


class _Stopwatch(Progress):
    """`seconds` is what all the steps take, from the first `steps` of them or from all."""

    def __init__(self, steps: int | None = None) -> None:
        self._steps = steps

    def track(self, items, title, total):
        for done, item in enumerate(items):
            yield item
            if title == "Training" and done == 0:  # the first step is slow
                begun = time.perf_counter()
            elif title == "Training":
                self.seconds = (time.perf_counter() - begun) / done * total
                if done == self._steps:
                    raise _Enough


def _train(bench: Bench, data: Path, *flags: str) -> dict[str, float]:
    out, begun = bench.scratch / "task.safetensors", time.perf_counter()
    line = [COMMAND, "train", data, "--task", "bench", "--out", out, *flags]
    subprocess.run(line, check=True, capture_output=True)
    seconds = time.perf_counter() - begun
    return TaskFile.from_bytes(out.read_bytes()).manifest.evidence.metrics | {"s": seconds}

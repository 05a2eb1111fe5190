"""How good the methods are that train no adapter."""

import time
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw, write_folders
from benchmarks.harness.tasks import describe, read_task


def fewshot(bench: Bench) -> Rows:
    """`auricle train --method linear` on a few clips of each label, and then `auricle eval`."""
    data = bench.data
    splits = {
        "ESC-50, 8 clips a label": (draw(data.folds(1, 2, 3), 8)[0], data.folds(4)),
        "keywords, 10 clips a word": (draw(data.words("train"), 10)[0], data.words("validation")),
        "birds, 1 recording a species": draw(data.clips("birds"), 1),
        "drones, 5 clips a label": draw(data.clips("drones"), 5),
    }
    accuracies = []
    for number, (name, (train, test)) in enumerate(list(splits.items())[bench.size(0, -1) :]):
        folder, begun = bench.scratch / str(number), time.perf_counter()
        file = bench.train(write_folders(train, folder / "learnt"), "--method", "linear")
        seconds = time.perf_counter() - begun
        result = bench.evaluate(file, write_folders(test, folder / "held-out"))
        # A clip that `eval` leaves out counts as wrong.
        accuracies.append(result["accuracy"] * result["clips"] / len(test))
        yield {
            "data": name,
            "accuracy": accuracies[-1],
            "training clips": len(train),
            "test clips": len(test),
            "model": describe(read_task(file)),
            "s to train": seconds,
        }
    yield {"data": "mean", "accuracy": mean(accuracies)}


def probes(bench: Bench) -> Rows:
    """`--method linear` on each ESC-50 fold, and `--method anomaly` on each ESC-10 class.

    Later runs find the earlier ones' features in the cache.
    """
    accuracies = []
    for fold in range(1, 1 + bench.size(5, 1)):
        figures, row = _train(bench, bench.data.root / "esc50", "linear", fold)
        accuracies.append(figures["accuracy"])
        yield {"run": f"linear, fold {fold}", "accuracy": accuracies[-1], **row}
    yield {"run": "linear, mean", "accuracy": mean(accuracies)}

    # Normal: one class's clips in folds 1 to 4. Tested: all ten classes in fold 5.
    clips, table, areas = bench.data.esc10(1, 2, 3, 4, 5), bench.scratch / "anomaly.csv", []
    for normal in sorted({clip.labels[0] for clip in clips})[: bench.size(None, 1)]:
        lines = [
            f"{c.path},{'normal' if normal in c.labels else 'other'},{c.fold},{c.group}"
            for c in clips
            if c.fold == 5 or normal in c.labels
        ]
        table.write_text("\n".join(["file,label,fold,group", *lines]))
        figures, row = _train(bench, table, "anomaly", 5)
        areas.append(figures["auc"])
        yield {"run": f"anomaly, {normal}", "AUC": areas[-1], **row}
    yield {"run": "anomaly, mean", "AUC": mean(areas)}


def _train(
    bench: Bench, data: Path, method: str, fold: int
) -> tuple[dict[str, float], dict[str, Any]]:
    """The figures on the test fold, and the columns that every run has."""
    begun = time.perf_counter()
    file = read_task(bench.train(data, "--method", method, "--test-fold", fold))
    row = {"model": describe(file), "s": time.perf_counter() - begun}
    return file.manifest.evidence.metrics, row

"""How long training takes. These need --data."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from auricle import defaults
from auricle.audio.presets import paper_front_end
from auricle_training.data.read import read_data
from auricle_training.learn.network.recipe import paper_recipe
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from benchmarks.harness.audio import RATE
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw, write_folders
from benchmarks.harness.tasks import describe, read_task
from tests.servers import wait_until


def training(bench: Bench) -> Rows:
    """`auricle train` on 900 keyword clips, from start to exit. Accuracy is on the validation list.

    The first run starts with no features and no graphs cached.
    """
    clips, others = draw(bench.data.words("train"), bench.size(90, 4))
    folder = write_folders(clips, bench.scratch / "clips")
    held_out = write_folders(bench.data.words("validation"), bench.scratch / "held-out")
    env = bench.empty_cache()

    def run(name: str, *flags: str) -> dict[str, Any]:
        out, begun = bench.scratch / f"{name}.safetensors", time.perf_counter()
        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(bench.train, folder, *flags, out=out, env=env)
            wait_until(lambda: out.exists() or done.done(), math.inf)
            usable_s = time.perf_counter() - begun
            done.result()
        return {
            "s to a usable file": usable_s,
            "s to the end": time.perf_counter() - begun,
            "model": describe(read_task(out)),
            "accuracy": bench.evaluate(out, held_out)["accuracy"],
        }

    yield {"run": f"no flags, {len(clips)} clips", **run("first")}
    write_folders(others[:1], folder)
    yield {"run": "--method linear, after adding a clip", **run("second", "--method", "linear")}


def recipes(bench: Bench) -> Rows:
    """ESC-50 with fold 5 held out. Ours runs whole, and the paper's is multiplied up from steps."""
    folder, begun = bench.data.root / "esc50", time.perf_counter()
    file = read_task(bench.train(folder, "--test-fold", 5, env=bench.empty_cache()))
    yield {
        "recipe": f"the default: {describe(file)}",
        "minutes": (time.perf_counter() - begun) / 60,
        "accuracy": file.manifest.evidence.metrics["accuracy"],
    }
    backbone, stopwatch = bench.size(defaults.VIT_B, defaults.VIT_S), _Stopwatch(bench.size(4, 1))
    with suppress(_Enough):
        options = Options("bench", profile="paper", backbone=backbone, test_fold=5)
        train(read_data(folder), options, bench.scratch / "paper", stopwatch)
    recipe = paper_recipe(paper_front_end(RATE, 5))
    steps = recipe.epochs * math.ceil(len(bench.data.folds(1, 2, 3, 4)) / recipe.batch)
    yield {
        "recipe": f"the paper's {steps} steps, from {stopwatch.steps} of them",
        "minutes": steps * stopwatch.step_s / 60,
    }


class _Enough(Exception):
    pass


class _Stopwatch(Progress):
    """Times some steps of training, and then ends the run."""

    step_s: float

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def track[T](self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        return self._timed(iter(items)) if title == "Training" else items

    def _timed[T](self, items: Iterator[T]) -> Iterator[T]:
        yield next(items)  # the first step is slow
        begun = time.perf_counter()
        for _ in range(self.steps):
            yield next(items)
        self.step_s = (time.perf_counter() - begun) / self.steps
        raise _Enough

"""A hundred tasks at once, beside one compiled model that serves a single task."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch

from auricle.engine.cuda.runner import Passes
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.runner import Row
from benchmarks.gpu.checks import features
from benchmarks.gpu.peer import Peer
from benchmarks.gpu.subjects import FAST, PAPER, SLS, VIT_S, WHISPER, Shape, Subjects, sound
from benchmarks.harness.timing import Call, in_turns, timed

SHAPES = WHISPER, VIT_S, FAST, PAPER
SIZES = 1, 32

Rows = Iterator[dict[str, Any]]


def beside_peer(subjects: Subjects, shape: Shape, peer: Peer) -> Rows:
    """The median ms from spectrograms on the host to scores there. Each row is another task."""
    engine, count = subjects.engine, 3 if subjects.tiny else 100
    subjects.drop_graphs()
    rounds, turn_ms = (1, 0) if subjects.tiny else (5, 60)
    adapters = _loaded(subjects, engine, shape, count)
    heads = _loaded(subjects, engine, replace(shape, kind="linear"), count)
    failures = [error for future in peer.compiling if (error := future.exception())]
    for size in SIZES:
        calls = {
            "100 adapters": _mixed(engine, shape, adapters, size),
            "the same, before their heads": _mixed(engine, shape, adapters, size, scored=False),
            "100 heads": _mixed(engine, shape, heads, size),
        }
        times: dict[str, list[float]] = defaultdict(list)
        for _ in range(rounds):
            for name, each in in_turns(calls, 1, turn_ms).items():
                times[name] += each
            if not failures:
                times["transformers, 1 task"] += peer.times(size, turn_ms)
        row = {"shape": str(shape).rpartition(",")[0], "batch": size}
        yield row | {f"{name}, ms": float(np.median(each)) for name, each in times.items()}
    if failures:  # only now, so that our own times are kept
        raise failures[0]


def captures(subjects: Subjects) -> Rows:
    """What a warm task's requests take while other graphs are captured, and what memory is used."""
    engine = subjects.engine
    subjects.drop_graphs()
    (warm,), window = _loaded(subjects, engine, WHISPER, 1), sound(WHISPER, 0)
    quiet = [timed(lambda: features(engine, warm, window)) for _ in range(50)]
    yield {"beside": "nothing", "median ms": float(np.median(quiet)), "worst ms": max(quiet)}
    for shape in [VIT_S] if subjects.tiny else [VIT_S, FAST, PAPER, SLS]:
        file, before = subjects.task(shape, 0), _allocated_mb(subjects.device)
        times: list[float] = []
        with ThreadPoolExecutor(1) as thread:
            start, loading = time.perf_counter(), thread.submit(engine.load, file)
            while not times or not loading.done():
                times.append(timed(lambda: features(engine, warm, window)))
            load_ms, first_mb = 1000 * (time.perf_counter() - start), _allocated_mb(subjects.device)
            growing = thread.submit(_mixed, engine, shape, [loading.result()], SIZES[-1])
            while not growing.done():
                times.append(timed(lambda: features(engine, warm, window)))
            growing.result()
        yield {
            "beside": f"capturing {shape}",
            "median ms": float(np.median(times)),
            "worst ms": max(times),
            "its load, ms": load_ms,
            "its buffers, MB": first_mb - before,
            "at batch 32, MB": _allocated_mb(subjects.device) - before,
            "all that PyTorch holds, MB": torch.cuda.memory_reserved() / 2**20,
        }


def _loaded(subjects: Subjects, engine: Engine, shape: Shape, count: int) -> list[LoadedTask]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda i: engine.load(subjects.task(shape, i)), range(count)))


def _mixed(
    engine: Engine, shape: Shape, tasks: Sequence[LoadedTask], size: int, *, scored: bool = True
) -> Call:
    """Scores the next `size` tasks in one pass, whose batch size has been captured."""
    first = tasks[0].branches[0]
    spectrograms = [first.front_end.spectrogram(sound(shape, i).samples) for i in range(size)]
    turns = cycle(tasks)

    def call() -> object:
        chosen = list(islice(turns, size))
        rows = [Row(x, t.branches[0].weights) for x, t in zip(spectrograms, chosen, strict=True)]
        found = engine.run(first.graph, rows)
        if not scored:
            return found
        return [task.head.score(x) for task, x in zip(chosen, found, strict=True)]

    call()
    passes = engine.runner(first.graph.backbone).prepare(first.graph)
    assert isinstance(passes, Passes) and size in passes.captured_sizes()
    return call


def _allocated_mb(device: str) -> float:
    return 0 if device == "cpu" else torch.cuda.memory_allocated(device) / 2**20

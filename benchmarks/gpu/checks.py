"""Each check gives one row of a table, whose `ok` says whether it passed."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch

from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.defaults import Precision
from auricle.engine.cuda.runner import BATCH_SIZES, Passes
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.runner import Row
from auricle.errors import Unavailable
from auricle.task.file import TaskFile
from auricle_training.learn.network.encoders import encoder_for
from auricle_training.learn.network.loop import Learner, Loop
from auricle_training.learn.network.recipe import Recipe, TrainingSet
from auricle_training.progress import Progress
from benchmarks.gpu.subjects import (
    AST,
    FAST,
    JOINED,
    PAPER,
    SLS,
    VIT_S,
    WHISPER,
    Shape,
    Subjects,
    sound,
)

# The RMS error of features, whose own RMS is about 1. That of bf16 is the self-check's, and fp32
# allows for cuDNN, which convolves in TF32.
_LIMITS = {"bf16": 0.025, "fp32": 0.003}
_SHAPES = FAST, PAPER, VIT_S, WHISPER, AST, SLS, JOINED

Result = dict[str, Any]
Faults = dict[str, bool]  # what could go wrong, and whether it did
Check = Callable[[Subjects], Result]


@dataclass(frozen=True)
class Case:
    file: TaskFile
    window: Window
    expected: Floats  # features, from the CPU


def checks(device: str, *, tiny: bool) -> Iterator[tuple[str, str, Check]]:
    """Each one's name, what it is tried on, and its call, which can be sent to another process."""
    for precision in "auto", "fp32":
        for shape in _SHAPES:
            call = partial(scores, shape=shape, precision=precision)
            yield f"scores, --precision {precision}", str(shape), call
    for shape in [WHISPER, SLS] if tiny else _SHAPES[:-1]:
        yield "mixed batches of 1 to 32", str(shape), partial(batches, shape=shape)
    requests = 15 if tiny else 600
    yield "16 threads", "5 graphs", partial(at_once, requests=requests)
    yield "eviction", "5 graphs, room for 2", partial(eviction, requests=requests)
    for shape in [WHISPER] if tiny else [PAPER, VIT_S, WHISPER, SLS]:
        yield "training", str(shape), partial(training, shape=shape)
    if device != "cpu":
        yield "a CUDA error fails the device", str(WHISPER), cuda_error


def scores(subjects: Subjects, shape: Shape, precision: Precision) -> Result:
    return _alone(_engine(subjects, precision), _cases(subjects, shape))


def batches(subjects: Subjects, shape: Shape) -> Result:
    """Each size runs twice: in parts, and then in one pass once that is captured."""
    engine, cases = subjects.engine, _cases(subjects, shape)
    branches = [engine.load(case.file).branches[0] for case in cases]
    graph = branches[0].graph
    rows = [
        Row(branch.front_end.spectrogram(case.window.samples), branch.weights)
        for branch, case in zip(branches, cases, strict=True)
    ]
    passes = engine.runner(graph.backbone).prepare(graph)
    assert isinstance(passes, Passes)
    random, asked = np.random.default_rng(0), []
    found: list[Floats] = []
    for size in np.repeat([2, 3, 8, 13, 32], 2):
        chosen = random.integers(len(cases), size=size)
        asked += [cases[i] for i in chosen]
        found += engine.run(graph, [rows[i] for i in chosen])
        sizes = passes.captured_sizes()
    faults = {f"only {sizes} were captured": sizes != list(BATCH_SIZES)}
    return _compare(engine, asked, found, faults)


def at_once(subjects: Subjects, requests: int) -> Result:
    """Through the scheduler, while larger batch sizes are being captured."""
    engine, cases = subjects.engine, _mixed_cases(subjects)
    subjects.drop_graphs()
    tasks = [engine.load(case.file) for case in cases]
    chosen = np.random.default_rng(0).permutation(requests) % len(cases)
    with ThreadPoolExecutor(16) as threads:
        found = list(threads.map(lambda i: features(engine, tasks[i], cases[i].window), chosen))
    return _compare(engine, [cases[i] for i in chosen], found)


def eviction(subjects: Subjects, requests: int) -> Result:
    """One graph stays while the others come and go. Freed memory is handed out and watched."""
    engine, cases, graphs = subjects.engine, _mixed_cases(subjects), subjects.drop_graphs(room=2)
    tasks = [engine.load(case.file) for case in cases]
    asked, found, untouched = [], [], True
    for other in islice(cycle(range(3, len(cases), 3)), requests // 15 + 3):
        for i in other, 0:
            watched = [torch.ones(2**23, device=engine.device.name) for _ in range(4)]  # 32 MB each
            asked.append(cases[i])
            found.append(features(engine, tasks[i], cases[i].window))
            untouched &= all(block.min() == block.max() == 1 for block in watched)
    faults = {
        "it wrote to freed memory": not untouched,
        "too few graphs were evicted": graphs.misses <= len(asked) / 2,
    }
    return _compare(engine, asked, found, faults)


def training(subjects: Subjects, shape: Shape) -> Result:
    """Twelve steps must lower the loss, and what they learn is then served as the CPU runs it."""
    start = subjects.task(shape, 0)
    manifest, windows = start.manifest, [sound(shape, seed) for seed in range(8)]
    power = np.stack([manifest.front_end.mel_power(window.samples) for window in windows])
    data = TrainingSet(power.__getitem__, np.eye(8, dtype=np.float32), exclusive=True)
    encoder = encoder_for(subjects.backbones[shape.backbone], manifest.graph, subjects.device, None)
    before = encoder.settle()
    recipe = Recipe(epochs=12, batch=8, rate=3e-4, head_rate=3e-3, muon=shape == SLS)
    loop = Loop(Learner(encoder, 8, recipe), recipe, manifest.front_end, seed=0)
    loop.run(data, data, subjects.folder / f"{shape}.state", Progress())
    learned = encoder.settle()
    file = replace(start, tensors=start.tensors | learned)
    cases = [Case(file, x, subjects.on_cpu(file, x)) for x in windows[:2]]
    first, last = (loop.curves[i]["training loss"] for i in (0, -1))
    faults = {
        "no weight moved": all((learned[name] == before[name]).all() for name in learned),
        "the loss did not fall": not last < 0.9 * first,
    }
    return _alone(subjects.engine, cases, faults) | {"loss": f"{first:.2f} to {last:.2f}"}


def cuda_error(subjects: Subjects) -> Result:
    """An index out of range ends this process's use of the GPU. `/healthz` reads `fault`."""
    engine, case = subjects.engine, _cases(subjects, WHISPER)[0]
    task, one = engine.load(case.file), torch.ones(1, dtype=torch.long, device=subjects.device)
    one[one]
    with suppress(Unavailable):
        features(engine, task, case.window)
    return {"ok": engine.device.fault is not None, "note": engine.device.fault}


def features(engine: Engine, task: LoadedTask, window: Window) -> Floats:
    ((_, found),) = engine.features(task.branches, iter([window]))
    assert found is not None
    return found


@cache
def _engine(subjects: Subjects, precision: Precision) -> Engine:
    return subjects.engine if precision == "auto" else subjects.new_engine(precision)


@cache
def _cases(subjects: Subjects, shape: Shape) -> list[Case]:
    pairs = [(subjects.task(shape, 2 * seed), sound(shape, seed)) for seed in range(3)]
    return [Case(*pair, subjects.on_cpu(*pair)) for pair in pairs]


def _mixed_cases(subjects: Subjects) -> list[Case]:
    return [case for x in (FAST, VIT_S, WHISPER, SLS, JOINED) for case in _cases(subjects, x)]


def _alone(engine: Engine, cases: Sequence[Case], faults: Faults | None = None) -> Result:
    found = [features(engine, engine.load(case.file), case.window) for case in cases]
    return _compare(engine, cases, found, faults)


def _compare(
    engine: Engine, cases: Sequence[Case], found: Sequence[Floats], faults: Faults | None = None
) -> Result:
    """Each row must be near the CPU's, and nearer to it than to any other case's."""
    distinct = {id(case): (case, case.file.head()) for case in cases}
    errors, differences, mistaken = [], [], False
    for case, ours in zip(cases, found, strict=True):
        head = distinct[id(case)][1]
        errors.append(_rms(ours - case.expected))
        differences.append(np.abs(head.score(ours).scores - head.score(case.expected).scores).max())
        rivals = [x for x, _ in distinct.values() if x.expected.shape == ours.shape]
        mistaken |= min(rivals, key=lambda x: _rms(ours - x.expected)) is not case
    digests = {branch.graph.backbone for case in cases for branch in case.file.manifest.branches}
    error, limit = float(np.max(errors)), max(_LIMITS[engine.runner(x).precision] for x in digests)
    faults = {"too far": not error <= limit, "nearer to another case": mistaken} | (faults or {})
    return {
        "feature error": error,
        "limit": limit,
        "score error": float(np.max(differences)),
        "ok": not any(faults.values()),
        "note": "; ".join(name for name, happened in faults.items() if happened),
    }


def _rms(x: Floats) -> float:
    return float(np.sqrt(np.square(x).mean()))

"""Task files: the shipped ones, others like them, and their model calls."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats
from auricle.audio.presets import paper_front_end
from auricle.backbones.find import Backbones, find_backbone
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.model.profile import PROFILES
from auricle.store.store import Store
from auricle.task.file import TaskFile
from auricle.task.manifest import Branch
from benchmarks.harness.audio import RATE
from benchmarks.harness.timing import Call
from tests.makers import random_task

SHIPPED = {
    task: Path(__file__).parents[2] / "adapters_store" / f"{task}.safetensors"
    for task in ("esc50", "keywords")
}


def read_task(path: Path) -> TaskFile:
    return TaskFile.from_bytes(path.read_bytes())


def shipped(task: str) -> TaskFile:
    return read_task(SHIPPED[task])


def variant(file: TaskFile, number: int) -> TaskFile:
    """The same scores and costs from other bytes, so that nothing keyed by a digest is shared."""
    evidence = file.manifest.evidence.model_copy(update={"variant": number})
    return TaskFile(file.manifest.model_copy(update={"evidence": evidence}), file.tensors)


def paper_branch(seconds: int) -> Branch:
    front_end, profile = paper_front_end(RATE, seconds), PROFILES["paper"]
    return Branch(kind="adapter", backbone=find_backbone().id, front_end=front_end, profile=profile)


def untrained(branch: Branch, seed: int = 0) -> TaskFile:
    """A task of 50 labels. It has no int8 record, so it is served in floats."""
    backbone, labels = Backbones()[branch.graph.backbone], [str(i) for i in range(50)]
    fields = {"kind": branch.kind, "front_end": branch.front_end, "profile": branch.profile}
    return random_task(backbone, "untrained", seed, labels, **fields)


def make_store(location: str | Path, files: Mapping[str, TaskFile]) -> str:
    """A store with these tasks and no others."""
    store = Store(location)
    store.initialise([])
    for task, file in files.items():
        store.publish(task, file.to_bytes(), file.manifest)
    return str(location)


def model_call(engine: Engine, file: TaskFile, sound: Floats, rows: int = 1) -> Call:
    """A pass of each branch, in the arithmetic that it is served in, on ready spectrograms."""
    passes = [
        (x.graph, [Row(x.front_end.spectrogram(np.resize(sound, x.front_end.window)), x.weights)])
        for x in engine.verified(engine.load(file)).branches
    ]
    return lambda: [engine.run(graph, row * rows) for graph, row in passes]


def arithmetic(engine: Engine, file: TaskFile) -> str:
    """What a server with this engine's settings runs the task in."""
    if engine.verified(engine.load(file)).int8:
        return "int8"
    return "floats" if engine.precision == "int8" else engine.precision


def describe(file: TaskFile) -> str:
    """Such as `whisper-tiny with an adapter`."""
    return " + ".join(
        (Path(x.backbone.name).name.partition("_patch")[0] if x.backbone else str(x.network))
        + (" with an adapter" if x.kind == "adapter" else "")
        for x in file.manifest.branches
    )

"""Task files: the shipped ones, others like them, and their model calls."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from auricle import defaults
from auricle.audio.front_end import Floats
from auricle.backbones.find import Backbones, find_backbone
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.model.profile import Purpose
from auricle.store.store import Store
from auricle.task.file import TaskFile
from auricle.task.manifest import Branch, Evidence, Int8Record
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


def vit_b_branch(profile: Purpose, seconds: int) -> Branch:
    vit = find_backbone(defaults.VIT_B)
    front_end = vit.front_end(seconds, RATE, profile)
    return Branch(
        kind="adapter", backbone=vit.id, front_end=front_end, profile=vit.profile(profile)
    )


def untrained(engine: Engine, branch: Branch) -> TaskFile:
    """A task of 50 labels, for timing. It is marked as one that keeps its answers in int8."""
    scales = engine.scales([branch.graph])
    record = Int8Record(scales=scales, clips=0, same=1, accuracy_lost=0, risk=0, passed=True)
    return random_task(
        engine.backbones[branch.graph.backbone],
        "untrained",
        labels=[str(number) for number in range(50)],
        kind=branch.kind,
        front_end=branch.front_end,
        profile=branch.profile,
        evidence=Evidence(int8=record),
    )


def make_store(location: str | Path, files: Mapping[str, TaskFile]) -> str:
    """A store with these tasks and no others."""
    store = Store(location)
    store.initialise([])
    for task, file in files.items():
        store.publish(task, file.to_bytes(), file.manifest)
    return str(location)


def model_call(engine: Engine, file: TaskFile, sound: Floats, rows: int = 1) -> Call:
    """A pass of each branch, in the arithmetic that it is served in, on ready spectrograms."""
    branches = engine.verified(engine.load(file)).branches
    pairs = zip(branches, spectrograms(file, sound), strict=True)
    passes = [(x.graph, [Row(spectrogram, x.weights)] * rows) for x, spectrogram in pairs]
    return lambda: [engine.run(*each) for each in passes]


def spectrograms(file: TaskFile, sound: Floats) -> list[Floats]:
    """Each branch's, of the sound's first window."""
    samples = sound[: file.manifest.front_end.window]
    return [branch.front_end.spectrogram(samples) for branch in file.manifest.branches]


def in_pytorch(file: TaskFile) -> Callable[[Sequence[Floats]], Floats]:
    """From each branch's spectrogram to the joined features, in float32 and with no engine."""
    branches = []
    backbones = file.check(Backbones())
    for branch, backbone, learned in zip(
        file.manifest.branches, backbones, file.learned, strict=True
    ):
        inputs = [torch.tensor(x).float() for x in backbone.inputs(branch.graph, learned)]
        branches.append(partial(backbone.run, backbone.load(), branch.graph, inputs=inputs))

    def features(each: Sequence[Floats]) -> Floats:
        with torch.no_grad():
            parts = [run(torch.tensor(x)[None])[0] for run, x in zip(branches, each, strict=True)]
        return torch.cat(parts).numpy()

    return features


def arithmetic(engine: Engine, file: TaskFile) -> str:
    """What a server with this engine's settings runs the task in."""
    return engine.arithmetic([engine.verified(engine.load(file))])


def describe(file: TaskFile) -> str:
    """Such as `vit_small (6 blocks, adapter) + whisper-tiny (2 blocks, linear)`."""
    return " + ".join(
        f"{Path(x.backbone.name).name.partition('_patch')[0]} ({x.profile.depth} blocks, {x.kind})"
        if x.backbone and x.profile
        else str(x.network)
        for x in file.manifest.branches
    )

"""Standalone tasks: their model call, and how the SLS task and its teacher fare once exported."""

from functools import partial
from statistics import median

from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.local import Local
from auricle.onnx.model import to_onnx
from auricle.task.file import TaskFile
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from benchmarks.harness.audio import read
from benchmarks.harness.bench import RESULTS, Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import SHIPPED, shipped
from tests.makers import random_standalone, wav
from tests.onnx_runtime import Session
from tests.servers import Server

_STUDENT = RESULTS / "keywords-sls.safetensors"


def standalone(bench: Bench) -> Rows:
    """A 1 s clip through `keywords`, and through an SLS task: untrained, which takes as long."""
    engine, (sound,) = Engine(Backbones(bench.backbone), "cpu"), bench.sounds(1, 1)
    files = {"keywords": shipped("keywords"), "sls": random_standalone("sls")}
    calls = {}
    for name, file in files.items():
        row = Row(file.manifest.front_end.spectrogram(sound), engine.load(file).branches[0].weights)
        calls[name] = partial(engine.scheduler.submit, file.manifest.graph, [row])
    model = bench.in_turns(calls, 20)
    with _serving(bench, files["sls"]) as server:
        post = Connection(server.url).classify
        request = bench.in_turns({name: partial(post, wav(sound), name) for name in files}, 20)
    for name in files:
        yield {
            "task": name,
            "model call ms": median(model[name]),
            "x faster": median(model["keywords"]) / median(model[name]),
            "request ms": median(request[name]),
        }


def exported(bench: Bench) -> Rows:
    """`keywords` and its SLS student on the test list. The student is trained once, and kept."""
    data = read_data(bench.data / "speech-commands")
    if not _STUDENT.exists():
        options = Options("sls", "sls", teacher=SHIPPED / "keywords.safetensors")
        train(data, options, _STUDENT, Progress())
    files = {"keywords": shipped("keywords"), "sls": TaskFile.from_bytes(_STUDENT.read_bytes())}
    clips = [clip for clip in data.clips if clip.split == "test"]
    truths = [clip.labels[0] for clip in clips]
    with _serving(bench, files["sls"]) as server:
        for name, file in files.items():
            post = Connection(server.url).classify
            served = [post(clip.path.read_bytes(), name)["label"] for clip in clips]
            session = Session(model := to_onnx(file, Backbones(bench.backbone)))
            labels = [session.run(["label"], {"samples": read(c.path)})[0].item() for c in clips]
            yield {
                "task": name,
                "task MB": len(file.to_bytes()) / 1e6,
                "ONNX MB": len(model) / 1e6,
                "served accuracy": _same(served, truths),
                "ONNX accuracy": _same(labels, truths),
                "same label": _same(labels, served),
            }


def _serving(bench: Bench, file: TaskFile) -> Server:
    """A server with the shipped tasks, and the file as `sls`."""
    Local(bench.scratch / "store").publish(file.to_bytes(), "sls")
    return Server(bench.scratch / "store")


def _same(first: list[str], second: list[str]) -> float:
    return sum(a == b for a, b in zip(first, second, strict=True)) / len(first)

"""How a task and its SLS student fare once they are exported."""

import hashlib

import numpy as np

from auricle.backbones.find import Backbones
from auricle.onnx.model import to_onnx
from benchmarks.harness.audio import read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import SHIPPED, read_task
from tests.onnx_runtime import Session


def exported(bench: Bench) -> Rows:
    """`keywords` and its SLS student on the test list. The student is trained once, and kept."""
    teacher = SHIPPED["keywords"]
    digest = hashlib.sha256(teacher.read_bytes()).hexdigest()[:8]
    if not (student := bench.kept / f"student-of-{digest}.safetensors").exists():
        flags = ["--method", "sls", "--teacher", teacher, *bench.size([], ["--epochs", "1"])]
        bench.train(bench.data.root / "speech-commands", *flags, out=student)
    bench.client.publish(student, "student")
    clips = bench.data.words("test")
    truths = np.array([clip.labels[0] for clip in clips])
    for task, path in [("keywords", teacher), ("student", student)][bench.size(0, 1) :]:
        served = np.array([bench.client.classify(clip.path, task).label for clip in clips])
        session = Session(model := to_onnx(read_task(path), Backbones()))
        labels = np.array(
            [session.run(["label"], {"samples": read(clip.path)})[0].item() for clip in clips]
        )
        yield {
            "task": task,
            "task MB": path.stat().st_size / 1e6,
            "ONNX MB": len(model) / 1e6,
            "served accuracy": np.mean(served == truths),
            "ONNX accuracy": np.mean(labels == truths),
            "same label": np.mean(labels == served),
        }

"""Sounds and task files for tests."""

import io
import wave
from dataclasses import replace

import numpy as np

from auricle.audio.presets import fast_front_end
from auricle.backbones.backbone import BackboneId
from auricle.backbones.sls import Sls
from auricle.model.profile import PROFILES, adapter_shapes
from auricle.model.sls_shapes import sls_shapes
from auricle.task.file import TaskFile
from auricle.task.manifest import Label, Manifest

# The labels are what a page or a spreadsheet would run.
LOW, HIGH = "<b>x</b>", "=1+1"
BEEPS, RUMBLE_HZ = {LOW: 700, HIGH: 4000}, 120


def tone(hz, seconds=1.0, rate=16_000, level=0.5, hiss=0.02, seed=0):
    t = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).standard_normal(len(t))
    return (level * (np.sin(2 * np.pi * hz * t) + hiss * noise)).astype(np.float32)


def noise(seconds=1.0, rate=16_000, level=0.1, seed=0):
    samples = np.random.default_rng(seed).standard_normal(round(seconds * rate))
    return (level * samples).astype(np.float32)


def scene(seconds, *beeps, rate=16_000, seed=0):
    """Faint noise, with a tone for each (hertz, start, end)."""
    samples = noise(seconds, rate, 0.002, seed)
    for hz, start, end in beeps:
        beep = tone(hz, end - start, rate, hiss=0)
        samples[round(start * rate) :][: len(beep)] += beep[: len(samples) - round(start * rate)]
    return samples


def wav(samples, rate=16_000):
    """16-bit WAV bytes from [samples] or [samples, channels]."""
    pcm = np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").reshape(len(samples), -1)
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((pcm.shape[1], 2, rate, len(pcm), "NONE", ""))
        file.writeframes(pcm.tobytes())
    return buffer.getvalue()


def random_task(backbone, task="random", seed=0, labels=("a", "b", "c"), **fields):
    """An untrained task. Each seed gives other scores."""
    manifest = Manifest(
        **{
            "task": task,
            "kind": "adapter",
            "backbone": backbone and BackboneId(name=backbone.name, digest=backbone.digest),
            "front_end": fast_front_end(16_000, 1),
            "profile": PROFILES["fast"],
            "labels": tuple(Label(name=name) for name in labels),
        }
        | fields
    )
    random = np.random.default_rng(seed)
    features = (backbone or Sls()).features(manifest.graph)
    tensors = {
        "head.centre": np.zeros(features),
        "head.scale": np.ones(features),
        "head.weight": random.normal(0, features**-0.5, (len(labels), features)),
        "head.bias": np.zeros(len(labels)),
    }
    if manifest.max_distance:
        rows = np.linalg.qr(random.normal(size=(features, 4)))[0].T
        tensors["head.axes" if manifest.output == "anomaly" else "head.examples"] = rows
    if manifest.output == "anomaly":
        del tensors["head.weight"], tensors["head.bias"]
    if manifest.kind == "adapter":
        for name, shape in adapter_shapes(backbone.width).items():
            tensors[f"adapter.{name}"] = random.normal(
                0, 0.05, (2 * manifest.profile.depth, *shape)
            )
    if manifest.kind == "standalone":
        for name, shape in sls_shapes().items():
            scale = name.endswith("_var") or (name.endswith("weight") and len(shape) == 1)
            spread = 0.1 if len(shape) == 1 else 0.5 * np.prod(shape[1:]) ** -0.5
            tensors[f"sls.{name}"] = scale + spread * random.standard_normal(shape, np.float32)
    return TaskFile(manifest, {name: t.astype(np.float16) for name, t in tensors.items()})


def random_joined(
    first, second, task="joined", seed=0, kinds=("adapter", "linear"), pooling="neurons", **fields
):
    """A ViT's branch and then a Whisper's."""
    profile = replace(second.profile(), pooling=pooling, loud=True)
    own = {"front_end": second.front_end(1, 16_000), "profile": profile}
    files = [
        random_task(first, task, seed, kind=kinds[0], **fields),
        random_task(second, task, seed + 1, kind=kinds[1], **fields | own),
    ]
    manifest = files[0].manifest.model_copy(update={"joined": files[1].manifest.branches[0]})
    names = [name for name in files[0].tensors if name.startswith("head.")]
    head = {x: np.hstack([file.tensors[x] for file in files]) for x in names}
    head["head.bias"] = files[0].tensors["head.bias"]
    return TaskFile.of(manifest, [file.learned[0] for file in files], head)


def random_standalone(task="standalone", seed=0, **fields):
    usual = {"front_end": Sls().front_end(1, 16_000), "profile": None}
    return random_task(None, task, seed, kind="standalone", network="sls", **usual | fields)


def with_front_end(file, **changes):
    """Unchecked, so that it can be one that is refused."""
    front_end = file.manifest.front_end.model_copy(update=changes)
    return TaskFile(file.manifest.model_copy(update={"front_end": front_end}), file.tensors)


def adapter_of(file):
    """The six stacked tensors, in the order of `ConvAdapter`."""
    return [file.tensors[f"adapter.{name}"] for name in adapter_shapes(0)]


def scores(reply):
    """[the clip and then each segment, labels in order of name]."""
    parts = [sorted(x.predictions, key=lambda p: p.label) for x in [reply, *reply.segments]]
    return np.array([[p.score for p in part] for part in parts])

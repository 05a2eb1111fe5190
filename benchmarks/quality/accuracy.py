"""The shipped tasks over HTTP, on held-out audio."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from auricle.audio.windows import windows
from auricle_training.data.clips import Clip
from auricle_training.measure.metrics import Verdict, summarise
from benchmarks.harness.audio import encode, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import in_pytorch, shipped, spectrograms
from tests.makers import wav

Form = Callable[[Path], bytes]  # makes what is sent from a clip's file
Labels = Sequence[str | None]


def accuracy(bench: Bench) -> Rows:
    """`same` is the share of clips with the same label as the row that is named."""
    data, plain = bench.data, {}
    for task, name, clips in (
        ("esc50", "fold 5", data.folds(5)),
        ("keywords", "test list", data.words("test")),
    ):
        verdicts, reference = _served(bench, task, clips), _in_pytorch(task, clips)
        plain[task] = [verdict.label for verdict in verdicts]
        yield _row(task, name, verdicts, "fp32 PyTorch", reference)
        right = np.mean([x in clip.labels for x, clip in zip(reference, clips, strict=True)])
        audio = f"{name}, fp32 PyTorch"
        yield {"task": task, "audio": audio, "clips": len(clips), "accuracy": right}

    forms: dict[str, Form] = {
        "30 dB quieter, 16-bit": lambda path: wav(read(path) * 10**-1.5),
        "32 kbit/s Opus": lambda path: encode(read(path), "ogg", "libopus", 48_000, 32_000),
        "speech 10 dB under it": _over(data.held_out_speech()),
        "outdoor sound 10 dB under it": _over(data.held_out_outdoors()),
    }
    for name, form in forms.items():
        verdicts = _served(bench, "esc50", data.folds(5), form)
        yield _row("esc50", f"fold 5, {name}", verdicts, "fold 5", plain["esc50"])

    originals = data.clips("esc10-originals")
    by_name = {clip.path.stem.rpartition("-")[0]: clip for clip in data.clips("esc50")}
    copies = _served(bench, "esc50", [by_name[clip.path.stem] for clip in originals])
    verdicts = _served(bench, "esc50", originals)
    yield _row("esc50", "ESC-10 originals (fold 4)", verdicts, "8-bit", [x.label for x in copies])
    yield from _rejection(bench)


def _rejection(bench: Bench) -> Rows:
    """Audio that is of none of a task's labels, though a sentence can hold a keyword."""
    client, speech = bench.client, bench.data.held_out_speech()
    others = bench.data.clips("speech-commands-other")
    cases = [
        ("keywords", name, [clip.path for clip in others if name in clip.labels])
        for name in sorted({clip.labels[0] for clip in others})
    ]
    for task, name, paths in [*cases, ("esc50", "held-out speech", speech)]:
        ok = np.mean([client.classify(path, task).status == "ok" for path in paths])
        yield {"task": task, "audio": name, "clips": len(paths), "ok": ok}
    found = [client.detect(path, "keywords", keep_uncertain=True) for path in speech]
    events = [event for detection in found for event in detection.events]
    hours = sum(detection.duration_s for detection in found) / 3600
    yield {
        "task": "keywords",
        "audio": f"held-out speech, {60 * hours:.1f} minutes",
        "clips": len(speech),
        "events an hour": len(events) / hours,
        "ok events an hour": sum(event.status == "ok" for event in events) / hours,
    }


def _served(
    bench: Bench, task: str, clips: Sequence[Clip], form: Form = Path.read_bytes
) -> list[Verdict]:
    replies = ((clip, bench.client.classify(form(clip.path), task)) for clip in clips)
    return [
        Verdict(c, c.labels, r.label, r.score or 0, r.status, r.label in c.labels, frozenset())
        for c, r in replies
    ]


def _over(recordings: Sequence[Path]) -> Form:
    """Adds a stretch of the recordings, with a tenth of the whole clip's power."""
    source, random = np.concatenate(list(map(read, recordings))), np.random.default_rng(0)

    def mixed(path: Path) -> bytes:
        clip = read(path)
        under = source[random.integers(len(source) - len(clip)) :][: len(clip)]
        both = clip + under * clip.std() / under.std() * 10**-0.5
        return wav(both / max(1, np.abs(both).max()))

    return mixed


def _row(
    task: str, audio: str, verdicts: list[Verdict], other: str, labels: Labels
) -> dict[str, Any]:
    metrics = summarise(verdicts, shipped(task).head())
    return {
        "task": task,
        "audio": audio,
        "clips": len(verdicts),
        "accuracy": metrics["accuracy"],
        "calibration error": metrics["calibration_error"],
        "ok": np.mean([verdict.status == "ok" for verdict in verdicts]),
        "same": np.mean([x.label == label for x, label in zip(verdicts, labels, strict=True)]),
        "as": other,
    }


def _in_pytorch(task: str, clips: Sequence[Clip]) -> Labels:
    file = shipped(task)
    manifest, head, features = file.manifest, file.head(), in_pytorch(file)

    def label(clip: Clip) -> str | None:
        heard = (x for x in windows([read(clip.path)], manifest.front_end.window) if not x.silent)
        scored = head.combine(
            [head.score(features(spectrograms(file, x.samples)), x.loudness) for x in heard]
        )
        return manifest.label_names[head.best(scored.scores)] if scored else None

    return list(map(label, clips))

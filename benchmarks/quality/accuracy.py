"""The shipped tasks over HTTP, on held-out audio. These need --data."""

from collections.abc import Sequence

import numpy as np
import torch

from auricle.audio.windows import windows
from auricle.model.adapter import unstack
from auricle_training.data.clips import Clip
from auricle_training.measure.metrics import Verdict, summarise
from benchmarks.harness.audio import encode, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import shipped
from tests.makers import adapter_of, wav
from tests.servers import Server


def accuracy(bench: Bench) -> Rows:
    """`same` is the share of clips with the same label as the row that is named."""
    words = [c for c in bench.data.clips("speech-commands") if c.split == "test"]
    with Server(bench.scratch / "accuracy") as server:
        post = Connection(server.url).classify

        def served(task: str, clips: Sequence[Clip], form=lambda path: path.read_bytes()) -> list:
            replies = ((clip, post(form(clip.path), task)) for clip in clips)
            return [
                Verdict(
                    c,
                    c.labels,
                    r["label"],
                    r["score"],
                    r["status"],
                    r["label"] in c.labels,
                    frozenset(),
                )
                for c, r in replies
            ]

        results = {}
        for task, name, clips in (
            ("esc50", "fold 5", bench.data.folds(5)),
            ("keywords", "test list", words),
        ):
            results[task] = verdicts = served(task, clips)
            reference = _in_pytorch(bench, task, clips)
            yield _row(task, name, verdicts, "fp32 PyTorch", reference)
            right = np.mean([x in clip.labels for x, clip in zip(reference, clips, strict=True)])
            yield {
                "task": task,
                "audio": f"{name}, fp32 PyTorch",
                "clips": len(clips),
                "accuracy": right,
            }

        plain = [verdict.label for verdict in results["esc50"]]
        forms = {
            "30 dB quieter, 16-bit": lambda path: wav(read(path) * 10**-1.5),
            "32 kbit/s Opus": lambda path: encode(read(path), "ogg", "libopus", 48_000, 32_000),
        }
        for name, form in forms.items():
            yield _row(
                "esc50",
                f"fold 5, {name}",
                served("esc50", bench.data.folds(5), form),
                "fold 5",
                plain,
            )

        originals = bench.data.clips("esc10-originals")
        by_name = {c.path.stem.rpartition("-")[0]: c for c in bench.data.clips("esc50")}
        copies = [v.label for v in served("esc50", [by_name[c.path.stem] for c in originals])]
        yield _row(
            "esc50", "ESC-10 originals (fold 4)", served("esc50", originals), "8-bit", copies
        )

        others = bench.data.clips("speech-commands-other")
        for name in sorted({clip.labels[0] for clip in others}):
            verdicts = served("keywords", [clip for clip in others if name in clip.labels])
            flagged = np.mean([verdict.status != "ok" for verdict in verdicts])
            yield {"task": "keywords", "audio": name, "clips": len(verdicts), "not ok": flagged}


def _row(task: str, audio: str, verdicts: list[Verdict], other: str, labels: list) -> dict:
    metrics = summarise(verdicts, shipped(task).head())
    same = np.mean([v.label == label for v, label in zip(verdicts, labels, strict=True)])
    return {
        "task": task,
        "audio": audio,
        "clips": len(verdicts),
        "accuracy": metrics["accuracy"],
        "calibration error": metrics["calibration_error"],
        "not ok": np.mean([verdict.status != "ok" for verdict in verdicts]),
        "same": same,
        "as": other,
    }


def _in_pytorch(bench: Bench, task: str, clips: Sequence[Clip]) -> list[str]:
    file, backbone = shipped(task), bench.backbone.load()
    manifest, head, labels = file.manifest, file.head(), []
    adapter = unstack([torch.tensor(stack).float() for stack in adapter_of(file)])
    for clip in clips:
        (window,) = windows([read(clip.path)], manifest.front_end.window)
        spectrogram = torch.from_numpy(manifest.front_end.spectrogram(window.samples))
        features = backbone(spectrogram[None], manifest.profile, adapter)[0].numpy()
        labels.append(manifest.label_names[head.logits(features).argmax()])
    return labels

"""Gathers what the report shows and plays, and writes it."""

import base64
import io
import os
import wave
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from auricle.atomic import drafted
from auricle.audio.front_end import Floats
from auricle.audio.windows import windows
from auricle.task.manifest import Manifest
from auricle_training.data.clips import Clip
from auricle_training.data.messages import count
from auricle_training.measure.events.curves import Curves, event_headline, figure
from auricle_training.measure.metrics import Verdict, calibration, headline
from auricle_training.measure.report.advice import next_steps, quoted
from auricle_training.measure.report.confusions import Confusion, confusions_of, mistaken
from auricle_training.prepare.decode import decode_clips

_PLAYED = 12  # false alarms, and as many mistakes
_CONFUSIONS = 6  # that are played
_MATRIX_LABELS = 60  # past this, only the labels that are confused most
_NAME_PARTS = 3  # of a file's path, so that a report that is shared says little of the disk
_CONTEXT_S = 0.1  # played on each side of a false alarm
_PLAYABLE_RATE = 48_000


class _Played(NamedTuple):
    confusion: Confusion
    mistakes: list[Verdict]
    example: Verdict | None  # of the label that was heard, or missed, to compare them with


def write_report(
    path: Path,
    manifest: Manifest,
    curves: Sequence[dict[str, float]],
    verdicts: Sequence[Verdict],
    heard: Callable[[Clip], Floats],
    events: Curves | None = None,
) -> None:
    """`heard` gives the window of a clip that the task scored."""
    rate = manifest.front_end.sample_rate
    background = {label.name for label in manifest.labels if label.background}
    confusions = confusions_of(verdicts, background)
    right = [verdict for verdict in verdicts if not mistaken(verdict, background)]
    alarms = sorted(events.own.false_alarms if events else (), key=lambda x: -x[1].score)[:_PLAYED]
    around = [
        Clip(file, (), max(x.start_s - _CONTEXT_S, 0), x.end_s + _CONTEXT_S) for file, x in alarms
    ]
    files = [*(verdict.clip for verdict in verdicts), *around]
    root = os.path.commonpath({clip.path.absolute().parent for clip in files} or ["."])
    pairs = Counter({(x.truth, x.heard): len(x.mistakes) for x in confusions})
    confused = Counter(label for pair in pairs.elements() for label in pair)
    pairs.update((label, label) for v in verdicts for label in v.found.intersection(v.truth))
    templates = Environment(
        loader=PackageLoader("auricle_training.measure", "report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {
        "quoted": quoted,
        "counted": count,
        "named": lambda file: Path(*file.absolute().relative_to(root).parts[-_NAME_PARTS:]),
        "sound": lambda clip: _playable(heard(clip), rate),
    }
    page = templates.get_template("page.html.jinja").render(
        manifest=manifest,
        headline=headline(manifest.evidence) if verdicts else None,
        right=len(right),
        steps=next_steps(manifest, confusions),
        confusions=confusions,
        played=list(_played(confusions[:_CONFUSIONS], right)),
        curves={name: [point[name] for point in curves] for name in (curves[0] if curves else ())},
        bins=calibration(verdicts) if verdicts else [],
        labels=sorted(sorted(manifest.label_names, key=lambda x: -confused[x])[:_MATRIX_LABELS]),
        pairs=pairs,
        totals=Counter(truth for verdict in verdicts for truth in verdict.truth),
        events=events,
        event_headline=event_headline(events.overall()) if events else None,
        figure=figure,
        alarms=list(zip(alarms, _sounds(around, manifest), strict=True)),
        slowed=rate > _PLAYABLE_RATE,
    )
    with drafted(path) as draft:
        draft.write_text(page, "utf-8", "replace")


def _played(confusions: Sequence[Confusion], right: Sequence[Verdict]) -> Iterator[_Played]:
    for confusion in confusions:
        label = confusion.truth if confusion.missed else confusion.heard
        examples = (x for x in right if x.truth == (label,) and x.label == label)
        example = max(examples, key=lambda verdict: verdict.score, default=None)
        yield _Played(confusion, confusion.mistakes[: _PLAYED // len(confusions)], example)


def _sounds(clips: Sequence[Clip], manifest: Manifest) -> list[str]:
    """Each clip's loudest window."""
    front_end, sounds = manifest.front_end, [""] * len(clips)
    for decoded in decode_clips(clips, front_end.sample_rate):
        found = windows([decoded.samples], front_end.window)
        if window := max(found, key=lambda window: window.loudness, default=None):
            sounds[decoded.index] = _playable(window.samples, front_end.sample_rate)
    return sounds


def _playable(samples: Floats, sample_rate: int) -> str:
    """As base64 WAV. Ultrasound plays slowed down, so it is audible."""
    samples = samples[: 10 * _PLAYABLE_RATE]
    pcm = (samples / np.abs(samples).max(initial=1e-9) * 26_000).astype("<i2")
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, min(sample_rate, _PLAYABLE_RATE), len(pcm), "NONE", ""))
        file.writeframes(pcm.tobytes())
    return base64.b64encode(buffer.getvalue()).decode()

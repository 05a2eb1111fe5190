"""One self-contained HTML page about a trained task."""

import base64
import io
import wave
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from auricle.atomic import drafted
from auricle.audio.front_end import Floats
from auricle.audio.windows import windows
from auricle.task.manifest import Manifest
from auricle_training.data.clips import Clip
from auricle_training.measure.events.curves import Curves, event_headline, figure
from auricle_training.measure.metrics import Verdict, calibration, headline
from auricle_training.prepare.decode import decode_clips

_MISTAKES = 12
_MATRIX_LABELS = 60  # past this, only the labels that are confused most
_CONTEXT_S = 0.1  # played on each side of a false alarm
_PLAYABLE_RATE = 48_000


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
    wrong = sorted((v for v in verdicts if not v.right), key=lambda verdict: -verdict.score)
    worst = wrong[:_MISTAKES]
    alarms = sorted(events.own.false_alarms if events else (), key=lambda x: -x[1].score)[
        :_MISTAKES
    ]
    around = [
        Clip(file, (), max(x.start_s - _CONTEXT_S, 0), x.end_s + _CONTEXT_S) for file, x in alarms
    ]
    confused = Counter(label for v in wrong for label in (*v.truth, v.label))
    shown = sorted(sorted(manifest.label_names, key=lambda x: -confused[x])[:_MATRIX_LABELS])
    pairs = Counter(
        (truth, truth if truth in v.found else v.label) for v in verdicts for truth in v.truth
    )
    templates = Environment(
        loader=PackageLoader("auricle_training", "measure"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    page = templates.get_template("report.html.jinja").render(
        manifest=manifest,
        headline=headline(manifest.evidence) if verdicts else None,
        curves={name: [point[name] for point in curves] for name in (curves[0] if curves else ())},
        bins=calibration(verdicts) if verdicts else [],
        labels=shown,
        pairs=pairs,
        totals=Counter(truth for verdict in verdicts for truth in verdict.truth),
        mistakes=[(verdict, _playable(heard(verdict.clip), rate)) for verdict in worst],
        events=events,
        event_headline=event_headline(events.overall()) if events else None,
        figure=figure,
        alarms=list(zip(alarms, _sounds(around, manifest), strict=True)),
        slowed=rate > _PLAYABLE_RATE,
    )
    with drafted(path) as draft:
        draft.write_text(page, "utf-8", "replace")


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

"""The parts that every reply about audio shares."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from auricle.analysis.limits import compact
from auricle.api.replies import Prediction
from auricle.audio.decode import Recording
from auricle.audio.front_end import FrontEnd
from auricle.audio.windows import Window
from auricle.errors import BadRequest
from auricle.task.head import Scored
from auricle.task.manifest import Manifest


def check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise BadRequest("top_k must be 1 or more.")


def predictions(manifest: Manifest, scored: Scored | None, top_k: int) -> list[Prediction]:
    if scored is None:
        return []
    best = np.argsort(-scored.scores, kind="stable")[:top_k]
    pairs = zip(best.tolist(), scored.scores[best].tolist(), strict=True)
    return [compact(Prediction(label=manifest.labels[i].name, score=x)) for i, x in pairs]


def span(front_end: FrontEnd, window: Window, offset_s: float = 0) -> dict[str, Any]:
    """The fields of a `Span`."""
    return {
        "start_s": round(offset_s + window.start / front_end.sample_rate, 4),
        "end_s": round(offset_s + window.end / front_end.sample_rate, 4),
        "level_dbfs": None if window.silent else round(10 * math.log10(window.power), 1),
    }


def band_warnings(front_end: FrontEnd, sample_rate: int) -> Iterator[str]:
    if sample_rate / 2 < (top := front_end.band_hz[1]):
        yield (
            f"The audio's sample rate of {sample_rate} Hz holds nothing above "
            f"{sample_rate / 2:.0f} Hz, and the task listens up to {top:.0f} Hz."
        )


def warnings(front_end: FrontEnd, recording: Recording) -> list[str]:
    return [*band_warnings(front_end, recording.sample_rate), *recording.faults.warnings()]

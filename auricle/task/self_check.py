"""A generated signal that every task is tried on before it goes live."""

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats, FrontEnd
from auricle.errors import BadTaskFile
from auricle.task.head import Head, Scores
from auricle.task.manifest import SelfCheck

SIGNAL = "sweeps-1"

# The RMS by which pooled features may differ from training's. On this signal, rounding makes up to
# 0.011 in bf16, and 0.015 to 0.065 in int8.
_FLOAT_TOLERANCE, _INT8_TOLERANCE = 0.025, 0.08
_HEAD_TOLERANCE = 1e-3  # a head runs in float32 on every device
_SWAPPED_MARGIN = 1.6
_PROJECTIONS = 64
_SAMPLES_AT_ONCE = 2**18
_LOWEST = 1e-300  # scores this near 0, or
_HIGHEST = 1 - 1e-9  # this near 1, have lost their logit to rounding


def signal(front_end: FrontEnd) -> Floats:
    """One window: a sweep up the whole band, a pulsed low tone, and a faint noise-like hiss."""
    length = front_end.window
    starts = range(0, length, _SAMPLES_AT_ONCE)
    pieces = (np.arange(x, min(x + _SAMPLES_AT_ONCE, length)) for x in starts)
    return np.concatenate([_signal_at(n, n / length) for n in pieces])


def _signal_at(n: NDArray[np.int_], t: Scores) -> Floats:
    sweep = np.sin(np.pi * n * t * 0.45)
    pulses = np.sin(2 * np.pi * n * 0.03) * (np.sin(2 * np.pi * 7 * t) > 0)
    return (0.3 * sweep + 0.2 * pulses + 0.02 * _noise(n)).astype(np.float32)


def record(head: Head, features: Floats) -> SelfCheck:
    """For a finished file: from its head, and from the signal's joined features in floats."""
    return SelfCheck(
        signal=SIGNAL,
        scores=head.score(features).scores.tolist(),
        features=_projected(features).round(6).tolist(),
        head=_head_logits(head, len(features)).tolist(),
    )


def verify(head: Head, features: Floats, *, int8: bool = False) -> None:
    """Refuse a task that does not get from the signal what its file says, if it says anything."""
    scores = head.score(features).scores
    if not np.isfinite(scores).all():
        raise BadTaskFile("The task's weights overflow, so its scores are NaN. Train it again.")
    check = head.manifest.evidence.self_check
    if check is None or check.signal != SIGNAL:
        return
    expected = np.array(check.scores, np.float64)
    if expected.shape != scores.shape or expected.min() < 0 or expected.max() > 1:
        raise BadTaskFile(
            "The task's self-check needs one score from 0 to 1 for each label. Train it again."
        )
    tolerance = _INT8_TOLERANCE if int8 else _FLOAT_TOLERANCE
    if check.head is not None:
        logits = _head_logits(head, len(features))
        size = 1 + float(np.abs(logits).max())
        _require("head's logits", _rms_error(logits, check.head) / size, _HEAD_TOLERANCE)
    if check.features is not None:
        error = _rms_error(_projected(features), check.features)
        _require("features", error, tolerance)
        # The scores may differ only as far as the features really do.
        tolerance = min(tolerance, 2 * error + _HEAD_TOLERANCE)
    found = drift(head, scores, expected)
    margin = 1 + 3 / np.sqrt(max(len(expected) - 1, 1))  # few labels give a rough estimate
    # That margin would hide two labels that have changed places, which is no likely rounding.
    could_swap = check.head is None and head.supervised and len(expected) == 2
    if could_swap and drift(head, scores[::-1], expected) < found / 2:
        margin = min(margin, _SWAPPED_MARGIN)
    _require("scores", found, tolerance * margin)


def drift(head: Head, got: Scores, expected: Scores) -> float:
    """The RMS of the error in the features that would explain the difference in the scores."""
    ours, theirs = (head.unsquashed(np.clip(x, _LOWEST, _HIGHEST)) for x in (got, expected))
    errors = (ours - theirs) / (head.gains() + 1e-3)  # a label may have no gain at all
    return float(np.sqrt(np.square(errors).mean()))


def _require(what: str, error: float, tolerance: float) -> None:
    if not error <= tolerance:
        raise BadTaskFile(
            f"The task fails its self-check: on a generated signal, its {what} here are "
            f"{error / tolerance:.1f} times as far from training's as rounding explains. Try "
            "--precision fp32, or train it again with this release."
        )


def _rms_error(got: Scores, recorded: list[float]) -> float:
    if len(recorded) != len(got):
        raise BadTaskFile("The task's self-check was made for another task. Train it again.")
    return float(np.sqrt(np.square(got - recorded).mean()))


def _projected(features: Floats) -> Scores:
    """Signed sums, scaled so that an error in the features has the same RMS in them."""
    sums = np.arange(len(features)) % _PROJECTIONS
    signs = np.where(_noise(np.arange(len(features))) < 0, -1.0, 1.0)
    return np.bincount(sums, signs * features) / np.sqrt(np.bincount(sums))


def _head_logits(head: Head, features: int) -> Scores:
    """No backbone has a part in these, so its rounding cannot hide a fault in the head."""
    logits = head.logits(_noise(np.arange(features)).astype(np.float32))
    return logits.astype(np.float64) / head.manifest.temperature


def _noise(n: NDArray[np.int_]) -> Scores:
    """From -0.5 to 0.5. It is arithmetic, so that no generator can change it."""
    return (n * n * 7919 % 65521) / 65521 - 0.5

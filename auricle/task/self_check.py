"""A generated signal that every task is tried on before it goes live."""

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.errors import BadTaskFile
from auricle.task.head import Head, Scored, Scores

SIGNAL = "sweeps-1"

# The RMS by which pooled features may differ from training's, which are in bf16. On this signal,
# rounding makes 0.015 to 0.065 in int8, the most with no adapter, and up to 0.011 otherwise.
_INT8_TOLERANCE, _FLOAT_TOLERANCE = 0.08, 0.025
_LOWEST = 1e-300  # scores this near 0, or
_HIGHEST = 1 - 1e-9  # this near 1, have lost their logit to rounding


def signal(front_end: FrontEnd) -> Floats:
    """One window: a sweep up the whole band, a pulsed low tone, and a faint noise-like hiss."""
    n = np.arange(front_end.window)
    t = n / front_end.window
    sweep = np.sin(np.pi * n * t * 0.45)
    pulses = np.sin(2 * np.pi * n * 0.03) * (np.sin(2 * np.pi * 7 * t) > 0)
    hiss = (n * n * 7919 % 65521) / 65521 - 0.5  # arithmetic, so that no generator can change it
    return (0.3 * sweep + 0.2 * pulses + 0.02 * hiss).astype(np.float32)


def verify(head: Head, scored: Scored, precision: str) -> None:
    """Refuse a task whose scores on the signal are not those that its file carries, if any."""
    if not np.isfinite(scored.scores).all():
        raise BadTaskFile("The task's weights overflow, so its scores are NaN. Train it again.")
    check = head.manifest.evidence.self_check
    if check is None or check.signal != SIGNAL:
        return
    expected = np.array(check.scores, np.float64)
    if expected.shape != scored.scores.shape or expected.min() < 0 or expected.max() > 1:
        raise BadTaskFile(
            "The task's self-check needs one score from 0 to 1 for each label. Train it again."
        )
    tolerance = _INT8_TOLERANCE if precision == "int8" else _FLOAT_TOLERANCE
    tolerance *= 1 + 3 / np.sqrt(max(len(expected) - 1, 1))  # few labels give a rough estimate
    if not (found := drift(head, scored.scores, expected)) <= tolerance:
        raise BadTaskFile(
            f"The task fails its self-check: on a generated signal, this server's scores are "
            f"{found / tolerance:.1f} times as far from training's as {precision} explains. Try "
            "--precision fp32, or train it again with this release."
        )


def drift(head: Head, got: Scores, expected: Scores) -> float:
    """The RMS of the error in the features that would explain the difference in the scores."""
    ours, theirs = (head.unsquashed(np.clip(x, _LOWEST, _HIGHEST)) for x in (got, expected))
    errors = (ours - theirs) / (head.gains() + 1e-3)  # a label may have no gain at all
    return float(np.sqrt(np.square(errors).mean()))

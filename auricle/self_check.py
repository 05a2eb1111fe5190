"""A generated signal that every task is tried on before it goes live."""

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd

SIGNAL = "sweeps-1"


def signal(front_end: FrontEnd) -> Floats:
    """One window: a sweep up the whole band, a pulsed low tone, and a faint noise-like hiss."""
    n = np.arange(front_end.window)
    t = n / front_end.window
    sweep = np.sin(np.pi * n * t * 0.45)
    pulses = np.sin(2 * np.pi * n * 0.03) * (np.sin(2 * np.pi * 7 * t) > 0)
    hiss = (n * n * 7919 % 65521) / 65521 - 0.5  # arithmetic, so that no generator can change it
    return (0.3 * sweep + 0.2 * pulses + 0.02 * hiss).astype(np.float32)

"""Recordings with beeps at known times."""

import numpy as np

from auricle_workbench.spans import Span
from tests.makers import noise, scene, tone
from tests.training.sounds import write

PITCHES = {"low": 600, "middle": 1500, "high": 4000}


def planted(folder, count, seconds=30, seed=0):
    """The files, and each beep's span with its name."""
    random, files, truth = np.random.default_rng(seed), [], {}
    for number in range(count):
        path, beeps = folder / f"{number}.wav", []
        for slot in range(seconds // 3):
            name, start = list(PITCHES)[(slot + number) % 3], 3 * slot + random.uniform(0.5, 1.5)
            beeps.append((PITCHES[name] * random.uniform(0.98, 1.02), start, start + 0.4))
            truth[Span(path, start, start + 0.4)] = name
        hiss = noise(seconds, level=0.02, seed=seed + number)
        files.append(write(path, scene(seconds, *beeps) + hiss))
    return files, truth


def example(path, name, seconds=0.4):
    return Span(write(path, tone(PITCHES[name], seconds, hiss=0)), 0, np.inf)


def held(span, truth):
    """The name of the beep whose middle is in the span."""
    middles = ((x.file, (x.start_s + x.end_s) / 2, name) for x, name in truth.items())
    inside = (x for file, at, x in middles if file == span.file and span.start_s <= at < span.end_s)
    return next(inside, None)

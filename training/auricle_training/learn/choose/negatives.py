"""Mines the audio that holds no label for the windows that a task comes nearest to alarming on."""

import math
from collections.abc import Iterator
from itertools import islice, tee
from pathlib import Path

import numpy as np

from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle_training.learn.fit import RIDGE_GAIN, Fit, Run
from auricle_training.plan import Plan
from auricle_training.prepare.decode import decode_clips
from auricle_training.prepare.variations import isolated

_SCANNED = 8000  # windows, evenly spread if `/detect` would cut more
_NEAR = 0.4 * RIDGE_GAIN  # a background logit that leads every event's by less is a near miss
_SHARE = 0.5  # of the labelled windows, so that a few unmarked events cannot outweigh those
_ISOLATE_EVERY = 2


def mine_negatives(run: Run, fit: Fit) -> int:
    """Adds the worst windows to the examples, and returns their number.

    Where there is a head that has not learnt a recording, that one judges it.
    """
    plan, examples = run.plan, run.plan.examples
    background = np.array([label.background for label in plan.labels])
    heads = {fold: fit.lacking(fold).file(plan).head() for fold in set(plan.sides.fold.tolist())}
    total, scanned = _scan(plan)
    scanned, *copies = tee(scanned, 1 + len(fit.branches))
    features = [
        run.features.of(branch, learned, (samples for _, samples in copy))
        for branch, learned, copy in zip(fit.branches, fit.learned, copies, strict=True)
    ]
    margins, heard = [], zip(scanned, *features, strict=True)
    for (clip, _), *parts in run.progress.track(heard, "Mining negatives", total):
        logits = heads[plan.sides.fold[clip]].logits(np.concatenate(parts))
        alarm = logits[~background].max()
        margins.append((logits[background].max() if plan.exclusive else -alarm) - alarm)
    labelled = examples.learnt(plan.sides.train & ~np.array(examples.stretches))
    nearest = np.argsort(margins)[: math.ceil(_SHARE * len(labelled))].tolist()
    worst = {number for number in nearest if margins[number] < _NEAR}
    # They are cut again, as there may be too many to keep in memory.
    for number, (clip, samples) in enumerate(islice(_scan(plan)[1], max(worst, default=-1) + 1)):
        if number in worst:
            examples.add_variation(clip, samples)
    return len(worst)


def has_negatives(plan: Plan) -> bool:
    return bool(_owners(plan)) and not all(label.background for label in plan.labels)


def _owners(plan: Plan) -> dict[tuple[Path, tuple[str, ...]], int]:
    """The first learnt window of background, as a clip, by its file and labels."""
    owners: dict[tuple[Path, tuple[str, ...]], int] = {}
    for index in np.flatnonzero(plan.sides.train & plan.examples.stretches).tolist():
        clip = plan.examples.clips[index]
        owners.setdefault((clip.path, clip.labels), index)
    return owners


def _scan(plan: Plan) -> tuple[int, Iterator[tuple[int, Floats]]]:
    """About how many windows there are, and each with the clip that it is a variation of."""
    owners, size = _owners(plan), plan.examples.size
    rate = plan.branches[0].front_end.sample_rate
    spans = [x for x in plan.clips if (x.path, x.labels) in owners]
    samples_in_all = sum(plan.durations_s.get(clip, 0) for clip in spans) * rate
    step = max(size // HOPS, math.ceil(samples_in_all / _SCANNED))

    def windows() -> Iterator[tuple[int, Floats]]:
        for decoded in decode_clips(spans, rate):
            span = spans[decoded.index]
            owner = owners[span.path, span.labels]
            # Half a step in, so that none is a window which is learnt already.
            starts = range(step // 2, len(decoded.samples) - size + 1, step)
            for turn, start in enumerate(starts):
                if Window.of(samples := decoded.samples[start : start + size]).silent:
                    continue
                yield owner, samples
                if turn % _ISOLATE_EVERY == 1:
                    random = np.random.default_rng([plan.options.seed, start])
                    yield owner, isolated(samples, random)

    return math.ceil(samples_in_all / step * (1 + 1 / _ISOLATE_EVERY)), windows()

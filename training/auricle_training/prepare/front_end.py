"""Chooses a task's front end from its clips: the window, the band and the range of levels."""

import math
from collections.abc import Sequence

import numpy as np

from auricle.audio.front_end import MAX_SAMPLE_RATE, FrontEnd
from auricle.audio.presets import (
    FIXED_HOP_WINDOWS_S,
    RATE,
    ast_front_end,
    fast_front_end,
    paper_front_end,
    sls_front_end,
)
from auricle.audio.windows import TAIL, windows
from auricle.errors import BadRequest
from auricle.model.checkpoint import Checkpoint
from auricle_training.options import Options
from auricle_training.prepare.decode import decode_clips
from auricle_training.prepare.probe import leave_one_out
from auricle_training.prepare.survey import Surveyed

FAST_WINDOWS_S = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7.5, 10)
_LONG_WINDOW_S = 5
_BAND_CLIPS = 300


def choose_front_end(
    clips: Sequence[Surveyed], options: Options, checkpoint: Checkpoint | None
) -> FrontEnd:
    """`clips` must leave out the test set."""
    paper = options.profile == "paper"
    preprocessor = checkpoint.preprocessor if checkpoint else None
    fixed_hop = paper or preprocessor is not None
    choices = FIXED_HOP_WINDOWS_S if fixed_hop else FAST_WINDOWS_S
    if options.window_s and not fixed_hop:
        window_s = options.window_s
    else:
        events = [clip for clip in clips if not clip.background] or clips
        typical_s = options.window_s or np.percentile([clip.duration_s for clip in events], 90)
        window_s = next((s for s in choices if typical_s <= s * (1 + TAIL)), _LONG_WINDOW_S)
    if preprocessor is not None:
        if options.sample_rate:
            raise BadRequest("This backbone has its own front end. Leave out --sample-rate.")
        return ast_front_end(preprocessor, window_s, keep_level=options.keep_level)
    if paper:
        front_end = paper_front_end(options.sample_rate or RATE, window_s)
    else:
        make = sls_front_end if options.method == "sls" else fast_front_end
        front_end = make(options.sample_rate or _choose_rate(clips, window_s), window_s)
    if not options.keep_level:
        return front_end
    quiet, loud = np.clip(np.percentile([clip.peak_db for clip in clips], [5, 95]), -140, 40)
    levels = {
        "level": "kept",
        "floor_db": round(front_end.floor_db + quiet),
        "centre_db": round(front_end.centre_db + (quiet + loud) / 2),
        "spread_db": round(front_end.spread_db + (loud - quiet) / 2),
    }
    return FrontEnd.model_validate(dict(front_end) | levels)


def _choose_rate(clips: Sequence[Surveyed], window_s: float) -> int:
    """The lowest rate that keeps each label's main sound, and tells the labels apart as well."""
    recorded = np.percentile([clip.sample_rate for clip in clips], 10, method="lower")
    highest = min(int(recorded), MAX_SAMPLE_RATE)
    if highest <= RATE:
        return highest
    rates = [rate for rate in (RATE, 32_000, 96_000, 192_000) if rate < highest] + [highest]
    sample = [clips[i].clip for i in np.random.default_rng(0).permutation(len(clips))[:_BAND_CLIPS]]
    labels = np.unique([str(clip.labels) for clip in sample], return_inverse=True)[1]
    front_ends = [fast_front_end(rate, window_s) for rate in rates]
    outlines, powers = np.zeros((len(rates), len(sample), 256)), np.zeros((len(rates), len(sample)))
    for row, front_end in enumerate(front_ends):
        for decoded in decode_clips(sample, front_end.sample_rate):
            found = windows([decoded.samples], front_end.window)
            if window := max(found, key=lambda window: window.loudness, default=None):
                spectrogram = front_end.spectrogram(window.samples)
                outlines[row, decoded.index] = np.r_[spectrogram.mean(1), spectrogram.max(1)]
                powers[row, decoded.index] = window.power
    shares = powers / np.maximum(powers[-1], 1e-30)
    kept = np.min([np.median(shares[:, labels == label], 1) for label in set(labels)], 0) >= 0.5
    kept[-1] = True
    accuracy = np.array([leave_one_out(outline, labels) for outline in outlines])
    noise = max(0.05, 1 / math.sqrt(len(sample)))
    return rates[int(np.argmax(kept & (accuracy >= accuracy[kept].max() - noise)))]

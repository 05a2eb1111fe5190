"""Chooses a task's front end from its clips: the window, the band and the range of levels."""

import math
from collections.abc import Sequence

import numpy as np

from auricle.audio.front_end import MAX_SAMPLE_RATE, FrontEnd
from auricle.audio.presets import RATE, fast_front_end
from auricle.audio.windows import TAIL, windows
from auricle.backbones.backbone import Backbone
from auricle.errors import BadRequest
from auricle_training.options import Options
from auricle_training.prepare.cutting import EVENT_SHARE, is_span
from auricle_training.prepare.decode import decode_clips
from auricle_training.prepare.probe import leave_one_out
from auricle_training.prepare.survey import Surveyed

FAST_WINDOWS_S = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7.5, 10)
_LONG_WINDOW_S = 5  # a longer clip gives several, which teach more and time events more closely
_ANOMALY_WINDOW_S = 3  # at most. A fault twice this long fills a window, wherever it starts
_BAND_CLIPS = 300


def choose_front_ends(
    clips: Sequence[Surveyed], options: Options, backbones: Sequence[Backbone]
) -> list[FrontEnd]:
    """One for each backbone, all with one window and rate. `clips` must leave out the test set."""
    backbone = backbones[0]  # those that have limits of their own come alone
    fixed = backbone.fixed_windows_s(options.purpose)
    window_s = options.window_s
    if fixed or not window_s:
        events = [clip for clip in clips if not clip.background] or clips
        most_s = math.inf if fixed else _LONG_WINDOW_S
        # An event in a recording needs room to lie anywhere in a window.
        needed = [
            x.duration_s / EVENT_SHARE if is_span(x.clip) else min(x.duration_s, most_s)
            for x in events
        ]
        typical_s = window_s or np.percentile(needed, 90)
        enough = (s for s in fixed or FAST_WINDOWS_S if typical_s <= s * (1 + TAIL))
        window_s = next(enough, _LONG_WINDOW_S)
        if options.method == "anomaly" and not options.window_s:
            window_s = min(window_s, _ANOMALY_WINDOW_S)
    if backbone.fixed_rate and options.sample_rate:
        raise BadRequest("This backbone has its own front end. Leave out --sample-rate.")
    rate = backbone.fixed_rate or options.sample_rate
    rate = rate or (RATE if options.purpose == "paper" else _choose_rate(clips, window_s))
    front_ends = [each.front_end(window_s, rate, options.purpose) for each in backbones]
    if options.method == "anomaly" and not fixed:  # silence would itself be unusual
        front_ends = [x.model_copy(update={"padding": "mirror"}) for x in front_ends]
    if not options.keep_level:
        return front_ends
    quiet, loud = np.clip(np.percentile([clip.peak_db for clip in clips], [5, 95]), -140, 40)
    return [b.keeping_level(x, quiet, loud) for b, x in zip(backbones, front_ends, strict=True)]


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

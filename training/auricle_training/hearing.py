"""Chooses a task's front end from its clips: the window, the band and the range of levels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from auricle.audio.front_end import MAX_SAMPLE_RATE, FrontEnd
from auricle.audio.windows import TAIL, windows
from auricle.checkpoint import Checkpoint
from auricle.errors import BadRequest
from auricle_training.cuts import cuts
from auricle_training.options import Options
from auricle_training.ridge import leave_one_out
from auricle_training.survey import Surveyed

RATE = 16_000
# Every window of the fast profile is cut into the same number of frames, so they share one graph.
FAST_FRAMES = 256
FAST_WINDOWS_S = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7.5, 10)
FIXED_HOP_WINDOWS_S = (1, 2, 3, 5, 10)  # each of these is a graph
# The SLS network's stem makes this 14 x 14 tokens: four whole windows.
SLS_SIDE = 56
_LONG_WINDOW_S = 5
_BAND_CLIPS = 300
_MAX_HOP = 2**14  # a frame is two hops, and the longest FFT is 2**15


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


def fast_front_end(rate: int, window_s: float, frames: int = FAST_FRAMES) -> FrontEnd:
    window = max(round(rate * window_s), FAST_FRAMES)
    hop = math.ceil(window / frames)
    return _front_end(rate, window, frames, hop, max(2 * hop, min(rate, RATE) // 40))


def sls_front_end(rate: int, window_s: float) -> FrontEnd:
    """Small, as the network learns from nothing. Windows over 2 s get more frames."""
    frames = SLS_SIDE * (1 if window_s <= 2 else 2)
    while rate * window_s / frames > _MAX_HOP:
        frames *= 2
    return fast_front_end(rate, window_s, frames).model_copy(update={"mels": SLS_SIDE})


def paper_front_end(rate: int, window_s: float) -> FrontEnd:
    """25 ms frames, 10 ms apart."""
    frames = round(100 * window_s) + 1
    return _front_end(rate, round(rate * window_s), frames, math.ceil(rate / 100), rate // 40)


def ast_front_end(
    preprocessor: Mapping[str, Any], window_s: float, *, keep_level: bool
) -> FrontEnd:
    """What transformers' ASTFeatureExtractor does with this config."""
    rate, decibels = preprocessor["sampling_rate"], 10 / math.log(10)  # for each natural log
    mean, spread = (
        (preprocessor["mean"], 2 * preprocessor["std"]) if preprocessor["do_normalize"] else (0, 1)
    )
    window, hop, frame_length = round(rate * window_s), rate // 100, rate // 40
    return FrontEnd(
        sample_rate=rate,
        window=window,
        frames=math.ceil(window / hop),
        hop=hop,
        frame_length=frame_length,
        taper="hann",
        convention="kaldi",
        fft=2 ** math.ceil(math.log2(frame_length)),
        mels=preprocessor["num_mel_bins"],
        band_hz=(20, rate / 2),
        level="kept" if keep_level else "normalised",
        floor_db=decibels * math.log(np.finfo(np.float32).eps),
        centre_db=decibels * mean,
        spread_db=decibels * spread,
    )


def _front_end(rate: int, window: int, frames: int, hop: int, frame_length: int) -> FrontEnd:
    """The mel scale stretches with the rate, so that no filter falls between two FFT bins."""
    stretch = rate / RATE
    return FrontEnd(
        sample_rate=rate,
        window=window,
        frames=frames,
        hop=hop,
        frame_length=frame_length,
        fft=max(1024, 2 ** math.ceil(math.log2(frame_length))),
        band_hz=(30 * stretch, 7600 * stretch),  # resamplers and codecs disagree on the top 5%
        mel_corner_hz=700 * stretch,
    )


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
        for cut in cuts(sample, front_end.sample_rate):
            found = windows([cut.samples], front_end.window)
            if window := max(found, key=lambda window: window.loudness, default=None):
                spectrogram = front_end.spectrogram(window.samples)
                outlines[row, cut.index] = np.r_[spectrogram.mean(1), spectrogram.max(1)]
                powers[row, cut.index] = window.power
    shares = powers / np.maximum(powers[-1], 1e-30)
    kept = np.min([np.median(shares[:, labels == label], 1) for label in set(labels)], 0) >= 0.5
    kept[-1] = True
    accuracy = np.array([leave_one_out(outline, labels) for outline in outlines])
    noise = max(0.05, 1 / math.sqrt(len(sample)))
    return rates[int(np.argmax(kept & (accuracy >= accuracy[kept].max() - noise)))]

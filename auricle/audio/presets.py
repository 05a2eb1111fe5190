"""The front ends that go with each profile, and with a Hugging Face AST."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from auricle.audio.front_end import FrontEnd

RATE = 16_000
# Every window of the fast profile is cut into the same number of frames, so they share one graph.
FAST_FRAMES = 256
FIXED_HOP_WINDOWS_S = (1, 2, 3, 5, 10)  # each of these is a graph


def fast_front_end(rate: int, window_s: float) -> FrontEnd:
    window = max(round(rate * window_s), FAST_FRAMES)
    hop = math.ceil(window / FAST_FRAMES)
    return _front_end(rate, window, FAST_FRAMES, hop, max(2 * hop, min(rate, RATE) // 40))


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

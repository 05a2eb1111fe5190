"""Front ends for networks that bring none of their own."""

import math

from auricle.audio.front_end import FrontEnd

RATE = 16_000
# Every window of the fast profile is cut into the same number of frames, so they share one graph.
FAST_FRAMES = 256


def fast_front_end(rate: int, window_s: float, frames: int = FAST_FRAMES) -> FrontEnd:
    window = max(round(rate * window_s), FAST_FRAMES)
    hop = math.ceil(window / frames)
    return _front_end(rate, window, frames, hop, max(2 * hop, min(rate, RATE) // 40))


def paper_front_end(rate: int, window_s: float) -> FrontEnd:
    """25 ms frames, 10 ms apart."""
    frames = round(100 * window_s) + 1
    return _front_end(rate, round(rate * window_s), frames, math.ceil(rate / 100), rate // 40)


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

"""Reading, encoding and making audio."""

import io
from pathlib import Path

import av
import numpy as np
import soxr

from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from tests.makers import wav

RATE = 16_000


def read(path: Path) -> Floats:
    with path.open("rb") as file, Recording(file) as recording:
        return np.concatenate(list(recording.blocks(RATE)))


def levelled(samples: Floats) -> Floats:
    """At an RMS of 1."""
    return np.asarray((samples - samples.mean()) / samples.std(), np.float32)


def encode(samples: Floats, container: str, codec: str, rate: int, bit_rate: int = 0) -> bytes:
    with av.open(buffer := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = bit_rate
        resampled = soxr.resample(samples, RATE, rate)
        for start in range(0, len(resampled), 4096):
            frame = av.AudioFrame.from_ndarray(resampled[None, start : start + 4096], "flt", "mono")
            frame.sample_rate = rate
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def faint_noise(seconds: int, slope: float, level_db: float, random: np.random.Generator) -> Floats:
    spectrum = np.fft.rfft(random.standard_normal(seconds * RATE, np.float32))
    hz = np.maximum(np.arange(len(spectrum), dtype=np.float32) / seconds, 20)
    samples = np.fft.irfft(spectrum / hz**slope)
    return np.asarray(samples * (10 ** (level_db / 20) / samples.std()), np.float32)


def loud_wav(audio: Floats) -> bytes:
    """With its peak just under full scale."""
    return wav(0.9 * audio / np.abs(audio).max())

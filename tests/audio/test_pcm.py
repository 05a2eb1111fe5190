import numpy as np
import pytest

from auricle.audio.pcm import pcm_blocks
from auricle.errors import BadAudio
from tests.makers import noise, tone

SQUARE = np.sign(tone(440, 1, hiss=0) + 1e-9) / 2


def read(data, rate=16_000):
    return np.concatenate([samples for _, samples in pcm_blocks([data], rate, None, None, None)])


@pytest.mark.parametrize("kind", ["<f4", "<f8"])
@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize(
    "samples",
    [noise(1), noise(1) / 1e4, np.round(noise(1) * 2**15) / 2**15, tone(440, 1, hiss=0)],
    ids=["noise", "quiet", "from 16 bits", "tone"],
)
def test_the_bytes_of_floats_are_not_read_as_integers(samples, rate, kind):
    with pytest.raises(BadAudio, match=r"floats.*f32le"):
        read(np.r_[np.zeros(50_001), samples].astype(kind).tobytes(), rate)


@pytest.mark.parametrize(
    "samples",
    [
        noise(1),
        noise(1) / 1000 + 0.49,
        SQUARE,
        SQUARE + noise(1) / 1000,
        np.stack([noise(1), SQUARE], 1).ravel(),
    ],
    ids=["noise", "offset", "square", "noisy square", "timecode on the right"],
)
def test_integers_that_resemble_floats_are_read(samples):
    integers = (samples * 2**15).astype("<i2")
    np.testing.assert_array_equal(read(integers.tobytes()), integers / 2**15)

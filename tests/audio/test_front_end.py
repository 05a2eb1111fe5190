import numpy as np
import pytest
import torch
import torchaudio
from pydantic import ValidationError

from auricle.audio.front_end import FrontEnd
from auricle.audio.presets import fast_front_end, paper_front_end
from auricle_training.prepare.front_end import FAST_WINDOWS_S
from tests.makers import noise, tone


def test_mel_power_is_torchaudios_up_to_each_filters_area():
    front_end, samples = paper_front_end(16_000, 1), tone(440) + noise()
    samples -= samples.mean()
    samples /= np.abs(samples).max()
    mel = torchaudio.transforms.MelSpectrogram(
        16_000, 1024, 400, 160, 30, 7600, window_fn=torch.hamming_window, pad_mode="constant"
    )
    scale = mel.mel_scale.fb.sum(0)[:, None] * mel.spectrogram.window.square().sum()
    expected = mel(torch.from_numpy(samples)) / scale
    np.testing.assert_allclose(front_end.mel_power(samples), expected, rtol=2e-3)


def test_level_and_dc_offset_change_nothing_unless_level_is_kept():
    front_end, samples = fast_front_end(16_000, 1), tone(440, 0.6) + noise(0.6)
    kept = front_end.model_copy(update={"level": "kept"})

    np.testing.assert_allclose(
        front_end.spectrogram(samples / 100 + 0.1), front_end.spectrogram(samples), atol=1e-2
    )
    np.testing.assert_allclose(
        kept.mel_power(samples / 10), kept.mel_power(samples) / 100, rtol=1e-2
    )


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 384_000])
@pytest.mark.parametrize("window_s", [FAST_WINDOWS_S[0], 1, FAST_WINDOWS_S[-1]])
def test_no_filter_is_empty_and_the_last_sample_is_heard(rate, window_s):
    front_end = fast_front_end(rate, window_s)
    first, last = np.zeros((2, front_end.window), np.float32)
    first[0] = last[-1] = 1
    # At worst it is on the edge of a frame, where a Hamming taper is 0.08 of its middle.
    heard = front_end.mel_power(last).max(1)
    assert (heard > 0.99 * 0.08**2 * front_end.mel_power(first).max(1)).all()


def test_frames_that_would_drop_audio_are_refused():
    with pytest.raises(ValidationError, match="cover the window"):
        FrontEnd.model_validate(dict(fast_front_end(16_000, 5)) | {"frames": 128})

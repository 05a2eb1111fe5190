import numpy as np
import pytest
import torch

from auricle.audio.presets import fast_front_end
from auricle.errors import BadRequest
from auricle.model.adapter import initial_adapter, unstack
from auricle.model.profile import Profile
from tests.makers import adapter_of, random_task, tone, wav


@pytest.mark.parametrize("task", [None, "embedded"])
def test_a_vector_is_the_mean_of_the_backbones_patches(listener, backbone, task):
    listener.publish((file := random_task(backbone, "embedded")).to_bytes())
    adapter = [torch.tensor(stack).float() for stack in adapter_of(file)]
    spectrogram = torch.from_numpy(fast_front_end(16_000, 1).spectrogram(tone(440)))
    expected = backbone.load()(
        spectrogram[None],
        Profile((16, 16), "global", "mean", (6,)),
        unstack(adapter if task else initial_adapter(6, backbone.width)),
    )

    audio = wav(np.r_[tone(440), np.zeros(16_000)])
    found = listener.embed(audio, task, window_s=None if task else 1)

    assert (found.task, found.version) == (task, task and 1)
    assert [(x.start_s, x.embedding is None) for x in found.segments] == [(0, False), (1, True)]
    np.testing.assert_allclose(found.segments[0].embedding, expected[0], atol=0.05)


@pytest.mark.parametrize(
    "options", [{"window_s": 4}, {"window_s": 1, "task": "beeps"}, {"version": 1}]
)
def test_an_option_that_does_not_apply_is_refused(listener, options):
    with pytest.raises(BadRequest, match="window_s"):
        listener.embed(wav(tone(440)), **options)

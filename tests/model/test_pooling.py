from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from auricle.engine.cuda.runner import Gpu
from auricle.engine.openvino.runner import Cpu
from auricle.engine.runner import Row
from auricle.model.profile import PROFILES, Grid
from auricle.model.transformer import loudness_of
from tests.makers import noise, random_task, scene


@pytest.fixture(params=["backbone", "whisper"])
def loud(request):
    """A backbone, and a task on its first block that pools by loudness too."""
    backbone = request.getfixturevalue(request.param)
    profile = replace(backbone.profile("default"), pooled_blocks=(1,), loud=True)
    own = {"front_end": backbone.front_end(1, 16_000), "profile": profile}
    return backbone, random_task(backbone, kind="linear", **own).manifest


def test_patches_count_by_the_power_in_their_column():
    power = np.random.default_rng(0).exponential(size=(2, 32, 48)) * np.arange(1, 49)
    columns = power.reshape(2, 32, 3, 16).sum(3).mean(1) / power.max((1, 2))[:, None]

    found = loudness_of(torch.tensor(np.log(power)).float(), Grid(2, 3))

    np.testing.assert_allclose(found[:, 0], np.c_[[0, 0], columns, columns], atol=1e-5)


@pytest.mark.parametrize("frames", [16, 51, 100, 500])
def test_every_frame_is_heard_by_the_tokens_near_it(frames):
    tokens = (frames + 1) // 2
    clicks = 1000 * torch.eye(frames)[:, None]  # far too loud for a plain exponential

    found = loudness_of(clicks, Grid(1, tokens, class_tokens=0))[:, 0]

    apart = (torch.arange(frames)[:, None] / 2 - torch.arange(tokens)).abs()
    assert (found[apart <= 3] == 1).all() and (found[apart >= 5] == 0).all()


@pytest.mark.parametrize("frames", [16, 31, 101])
def test_no_frame_falls_between_patches(frames):
    grid = PROFILES["default"].grid(16, frames)
    assert (loudness_of(1000 * torch.eye(frames)[:, None], grid).sum(2) >= 1).all()


def test_other_pooling_cannot_be_loud():
    with pytest.raises(ValueError, match="loud"):
        replace(PROFILES["anomaly"], loud=True)


def test_loud_features_are_of_the_sound_and_not_of_its_pauses(loud):
    backbone, manifest = loud
    network, profile, front_end = backbone.load(), manifest.profile, manifest.front_end
    samples = scene(1, (700, 0.5, 0.625)) + noise(level=0.01)
    x, outputs = torch.tensor(front_end.spectrogram(samples))[None], []
    network.blocks[0].register_forward_hook(lambda _, __, out: outputs.append(out[0][0]))

    (found,) = network(x, profile)

    grid, width = backbone.grid(manifest.graph), backbone.width
    patches = F.layer_norm(outputs[0], (width,), eps=1e-6)[grid.class_tokens :].numpy()
    power = torch.tensor(front_end.mel_power(samples) + 10 ** (front_end.floor_db / 10))
    weights = loudness_of(power.log()[None], grid)[0, 0, grid.class_tokens :].numpy()
    mean = np.average(patches, 0, weights)
    deviation = np.average((patches - mean) ** 2, 0, weights) ** 0.5
    (plain,) = network(x, replace(profile, loud=False))
    np.testing.assert_allclose(found, np.r_[plain, mean, deviation], atol=2e-3)
    assert len(found) == backbone.features(manifest.graph)
    assert np.abs(mean - patches.mean(0)).max() > 0.05


@pytest.mark.parametrize("device", [Cpu("fp32"), Gpu("cpu", "fp32")], ids=["openvino", "cuda"])
def test_a_runner_weighs_each_row_by_its_own_loudness(loud, device):
    backbone, manifest = loud
    runner, network = device.runner(backbone), backbone.load()
    sounds = [scene(1, (700, start, start + 0.2)) for start in (0.1, 0.7)][: device.max_batch]
    heard = np.stack([manifest.front_end.spectrogram(sound) for sound in sounds])

    found = runner.run(manifest.graph, [Row(x, runner.load([])) for x in heard])

    np.testing.assert_allclose(found, network(torch.tensor(heard), manifest.profile), atol=5e-4)


def test_a_task_without_loud_features_is_written_as_before_and_has_its_own_graph(loud):
    _, manifest = loud
    plain = manifest.model_copy(update={"profile": replace(manifest.profile, loud=False)})
    assert [x.model_dump()["profile"].get("loud") for x in (manifest, plain)] == [True, None]
    assert manifest.graph.name != plain.graph.name

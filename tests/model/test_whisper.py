import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import WhisperFeatureExtractor

from auricle.backbones.find import Backbones
from auricle.engine.cuda.runner import Gpu
from auricle.engine.openvino.runner import Cpu
from auricle.engine.runner import Row
from auricle.errors import BadTaskFile
from auricle.model.adapter import unstack
from auricle.model.profile import Profile
from tests.makers import adapter_of, noise, random_task, tone

STATISTICS = Profile((1, 2), "global", "statistics", (1, 2))


def task(whisper, seed=0, **fields):
    usual = {"front_end": whisper.front_end(1, 16_000), "profile": STATISTICS}
    return random_task(whisper, seed=seed, **usual | fields)


@pytest.mark.parametrize("frames", [3000, 100, 51])
def test_the_encoder_pools_what_each_of_transformers_blocks_gives(tiny_whisper, whisper, frames):
    encoder, outputs = copy.deepcopy(tiny_whisper.model.encoder), []
    # transformers takes only as many frames as its positions cover.
    tokens = encoder.config.max_source_positions = (frames + 1) // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:tokens]
    )
    for layer in encoder.layers:
        layer.register_forward_hook(lambda _, __, out: outputs.append(out))
    spectrograms = torch.randn(2, 80, frames, generator=torch.Generator().manual_seed(0))
    if frames % 2:  # it would count an odd number of frames as wrong
        encoder.conv1.register_forward_pre_hook(lambda _, x: x[0][..., :frames])
    with torch.no_grad():
        encoder(F.pad(spectrograms, (0, frames % 2)))
    blocks = [F.layer_norm(z[0] if isinstance(z, tuple) else z, (16,)) for z in outputs]
    expected = [x for z in blocks for x in (z.mean(1), z.std(1, correction=0), z.amax(1))]

    found = whisper.load()(spectrograms, STATISTICS)

    np.testing.assert_allclose(found, torch.cat(expected, 1), atol=2e-4)


def test_neurons_follow_each_blocks_statistics_with_its_mlps_units(tiny_whisper, whisper):
    encoder, units = copy.deepcopy(tiny_whisper.model.encoder), []
    for layer in encoder.layers:
        layer.fc2.register_forward_pre_hook(lambda _, x: units.append(x[0]))
    spectrogram = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        encoder(spectrogram)
    network, profile = whisper.load(), replace(STATISTICS, pooling="neurons")
    statistics = network(spectrogram, STATISTICS).chunk(2, 1)
    blocks = [(x, u.mean(1), u.amax(1)) for x, u in zip(statistics, units, strict=True)]
    graph = task(whisper, profile=profile).manifest.graph

    (found,) = network(spectrogram, profile).numpy()

    np.testing.assert_allclose(found, torch.cat(sum(blocks, ()), 1)[0], atol=2e-4)
    assert len(found) == whisper.features(graph)
    means = torch.cat([x[0, : whisper.width] for x in statistics])
    np.testing.assert_allclose(whisper.embedding(graph, found), means, atol=1e-6)


def test_the_front_end_is_whispers_but_for_its_edges_and_its_floor(whisper):
    samples = tone(440, level=0.3) + noise()
    samples -= samples.mean()
    samples /= np.abs(samples).max()
    extractor = WhisperFeatureExtractor()
    (theirs,) = extractor(samples, sampling_rate=16_000, padding=False)["input_features"]

    ours = whisper.front_end(1, 16_000).model_copy(update={"floor_db": -60}).spectrogram(samples)

    # The outer filters reach past the band, and Whisper mirrors the audio where this pads it.
    inner = np.s_[1:-2, 2:-1]
    above_floor = theirs[inner] > 0.15  # -40 dB
    assert ours.shape == theirs.shape and above_floor.mean() > 0.99
    np.testing.assert_allclose(ours[inner][above_floor], theirs[inner][above_floor], atol=2e-3)


@pytest.mark.parametrize("device", [Cpu("fp32"), Gpu("cpu", "fp32")], ids=["openvino", "cuda"])
def test_a_runner_gives_each_row_its_own_adapter(whisper, device):
    runner, network = device.runner(whisper), whisper.load()
    rows, expected = [], []
    for seed in range(min(device.max_batch, 3)):
        manifest = (file := task(whisper, seed)).manifest
        x = manifest.front_end.spectrogram(tone(300 + 500 * seed) + noise(seed=seed))
        rows.append(Row(x, runner.load(whisper.inputs(manifest.graph, file.learned[0]))))
        adapter = unstack([torch.tensor(stack).float() for stack in adapter_of(file)])
        expected.append(network(torch.tensor(x)[None], STATISTICS, adapter)[0])
        assert (expected[-1] - network(torch.tensor(x)[None], STATISTICS)).abs().max() > 0.05

    np.testing.assert_allclose(runner.run(manifest.graph, rows), np.stack(expected), atol=2e-4)


@pytest.mark.parametrize("attention", ["fta", "sls"])
def test_other_attention_runs_on_a_grid_with_no_class_token(whisper, attention):
    spectrograms, network = torch.randn(1, 80, 1200), whisper.load()
    for x in spectrograms, spectrograms[..., :100]:
        found = network(x, replace(STATISTICS, attention=attention))
        # On one row, FTA hides nothing.
        assert found.isfinite().all()
        assert torch.allclose(found, network(x, STATISTICS), atol=1e-4) == (attention == "fta")


@pytest.mark.parametrize(
    "change", [{"pooling": "class"}, {"stride": (16, 16)}, {"pooled_blocks": (3,)}]
)
def test_a_profile_that_whisper_cannot_run_is_refused(whisper, change):
    with pytest.raises(BadTaskFile, match="Train"):
        task(whisper, profile=replace(STATISTICS, **change)).check(Backbones(whisper))

import numpy as np
import pytest
import torch

from auricle.audio.presets import paper_front_end
from auricle.engine.cuda import Gpu
from auricle.engine.devices import choose_device
from auricle.engine.openvino import runner as cpu
from auricle.engine.runner import Row
from auricle.errors import BadSetting
from auricle.model.adapter import unstack
from auricle.model.profile import PROFILES
from tests.makers import adapter_of, noise, random_task, tone


def in_pytorch(vit, file, spectrogram):
    adapter = unstack([torch.tensor(stack).float() for stack in adapter_of(file)])
    return vit(torch.from_numpy(spectrogram)[None], file.manifest.profile, adapter)[0].numpy()


def spectrogram_for(file, seed=0):
    return file.manifest.front_end.spectrogram(tone(300 + 500 * seed, seed=seed) + noise(seed=seed))


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def vit(backbone):
    return backbone.load()


@pytest.mark.parametrize("profile", ["fast", "paper"])
def test_one_openvino_graph_matches_pytorch_for_any_adapter(backbone, vit, profile):
    fields = {"profile": PROFILES["paper"], "front_end": paper_front_end(16_000, 3)}
    runner = cpu.Cpu("fp32").runner(backbone)
    for seed in range(3):
        file = random_task(backbone, seed=seed, **(fields if profile == "paper" else {}))
        x = spectrogram_for(file)
        (features,) = runner.run(
            file.manifest.graph,
            [Row(x, runner.load(backbone.inputs(file.manifest.graph, file.learned[0])))],
        )
        assert error(features, in_pytorch(vit, file, x)) < 1e-4


@pytest.mark.parametrize("device", ["tpu", "cuda:x", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(BadSetting, match=device):
        choose_device(device)


def test_mixed_batches_give_each_row_its_own_adapter_as_slots_turn_over(backbone, vit):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    runner = Gpu(device, "fp32", slots=4).runner(backbone)
    files = [random_task(backbone, seed=seed) for seed in range(7)]
    weights = [runner.load(backbone.inputs(file.manifest.graph, file.learned[0])) for file in files]
    for batch in [0, 1, 2], [3, 4, 0, 5], [6], [1, 1, 6], [2, 3, 4, 5]:
        rows = [Row(spectrogram_for(files[i], i), weights[i]) for i in batch]
        features = runner.run(files[0].manifest.graph, rows)
        for i, row, actual in zip(batch, rows, features, strict=True):
            assert error(actual, in_pytorch(vit, files[i], row.spectrogram)) < 2e-3

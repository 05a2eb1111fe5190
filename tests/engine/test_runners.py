import numpy as np
import pytest
import torch

from auricle.audio.presets import paper_front_end
from auricle.engine.openvino import runner as cpu
from auricle.engine.runner import Row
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


def test_a_graph_for_bulk_work_gives_a_lone_row_the_same_features(backbone, vit):
    runner, file = cpu.Cpu("fp32", bulk=True).runner(backbone), random_task(backbone)
    graph, x = file.manifest.graph, spectrogram_for(file)
    (features,) = runner.run(graph, [Row(x, runner.load(backbone.inputs(graph, file.learned[0])))])
    assert error(features, in_pytorch(vit, file, x)) < 1e-4

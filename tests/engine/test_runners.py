import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from auricle.audio.presets import paper_front_end
from auricle.engine.cuda import Gpu
from auricle.engine.devices import choose_device
from auricle.engine.openvino import runner as cpu
from auricle.engine.openvino.int8 import quantise
from auricle.engine.runner import Row
from auricle.errors import BadSetting
from auricle.model.adapter import unstack
from auricle.model.profile import PROFILES
from auricle_training.data.clips import Clip
from auricle_training.int8_scales import measure
from tests.makers import adapter_of, noise, random_task, tone, wav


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


@pytest.fixture(scope="module")
def scales(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scales")
    clips = [Clip(folder / f"{i}.wav", ()) for i in range(6)]
    for i, clip in enumerate(clips):
        clip.path.write_bytes(wav(tone(200 + 450 * i) + noise(seed=i)))
    measured = measure(backbone.load(), [(random_task(backbone), clips)])
    save_file(measured, folder / "scales.safetensors")
    return folder / "scales.safetensors"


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


def test_int8_stays_near_fp32_for_an_adapter_that_the_scales_never_saw(backbone, vit, scales):
    file, quantised = random_task(backbone, seed=7), backbone.load()
    quantise(quantised, load_file(scales))
    x = spectrogram_for(file)
    assert 0 < error(in_pytorch(quantised, file, x), in_pytorch(vit, file, x)) < 0.03


def test_every_cpu_rounds_an_int8_graph_as_pytorch_does(backbone, vit, scales, monkeypatch):
    monkeypatch.setattr(cpu, "scales_file", lambda _: scales)
    file, runner, quantised = (
        random_task(backbone, seed=7),
        cpu.Cpu("fp32").runner(backbone),
        backbone.load(),
    )
    quantise(quantised, load_file(scales))
    x, graph = spectrogram_for(file), file.manifest.graph.model_copy(update={"int8": True})
    (features,) = runner.run(graph, [Row(x, runner.load(backbone.inputs(graph, file.learned[0])))])
    rounded = in_pytorch(quantised, file, x)
    assert error(features, rounded) < error(in_pytorch(vit, file, x), rounded) / 2


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="VNNI is an x86 extension")
def test_a_cpu_without_vnni_does_not_use_int8():
    code = "from auricle.engine.openvino.runner import int8_is_exact; print(int8_is_exact())"
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "False\n"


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

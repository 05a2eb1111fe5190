import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from auricle.backbones.find import Backbones
from auricle.backbones.sls import Sls
from auricle.client.client import Client
from auricle.engine.engine import Engine
from auricle.engine.openvino import runner
from auricle.engine.runner import Row
from auricle.errors import BadTaskFile
from auricle.model.sls.network import SlsNet
from auricle.task.file import TaskFile
from tests.makers import noise, random_standalone, random_task, scores, tone, wav
from tests.servers import TOKEN

SOUND = tone(440) + noise()


def test_one_graph_matches_pytorch_for_any_standalone_task(backbone, monkeypatch):
    engine, files = (
        Engine(Backbones(backbone), "cpu"),
        [random_standalone(seed=seed) for seed in (0, 1)],
    )
    x, network = files[0].manifest.front_end.spectrogram(SOUND), SlsNet(1, 0).eval()
    tasks = [engine.load(files[0])]
    monkeypatch.delattr(runner, "graph_file")  # so that nothing more can be compiled
    tasks.append(engine.load(files[1]))
    for i in 0, 1, 0:
        network.load_state_dict({x[4:]: torch.tensor(t) for x, t in files[i].learned[0].items()})
        (features,) = engine.run(files[i].manifest.graph, [Row(x, tasks[i].branches[0].weights)])
        expected = network(torch.tensor(x)[None, None])[0].detach()
        np.testing.assert_allclose(features, expected, atol=1e-4)


def test_a_standalone_task_swaps_with_an_adapter_and_needs_no_torch(server, backbone):
    client, audio, answers = Client(server.url, token=TOKEN), wav(SOUND), []
    for file in random_standalone(), random_task(backbone), random_standalone(seed=1):
        client.publish(file.to_bytes(), "tiny")
        answers.append(scores(client.classify(audio, "tiny")))
    assert len(client.embed(audio, "tiny").segments[0].embedding) == 192
    client.make_live("tiny", 1)

    assert np.array_equal(scores(client.classify(audio, "tiny")), answers[0])
    assert len({answer.tobytes() for answer in answers}) == 3
    assert "libtorch" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_a_network_that_gives_no_numbers_never_goes_live(server):
    file = random_standalone("tiny.broken")
    file.tensors["sls.stem.0.norm.running_var"][:] = -1
    with pytest.raises(BadTaskFile, match="NaN"):
        Client(server.url, token=TOKEN).publish(file.to_bytes())


def test_a_missing_layer_is_refused_by_name():
    file = random_standalone()
    del file.tensors["sls.stages.2.blocks.9.fc1.bias"]
    with pytest.raises(BadTaskFile, match=r"lacks the tensor 'sls\.stages\.2\.blocks\.9"):
        file.check(Backbones())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "adapter"}, "names a backbone"),
        ({"network": None}, "names a network"),
        ({"network": "novelty"}, "network"),
        ({"backbone": {"name": "x", "digest": "0" * 64}}, "no backbone"),
        ({"front_end": dict(Sls().front_end(1, 16_000)) | {"frames": 2048}}, "at most"),
        ({"front_end": dict(Sls().front_end(1, 16_000)) | {"mels": 32}}, "33 or more"),
    ],
)
def test_a_manifest_that_mixes_kinds_or_is_out_of_size_is_refused(change, cause):
    manifest = random_standalone().manifest.model_dump(mode="json") | change
    with pytest.raises(BadTaskFile, match=cause):
        TaskFile.from_bytes(safetensors.numpy.save({}, {"auricle": json.dumps(manifest)})).check(
            Backbones()
        )


@pytest.mark.parametrize(("rate", "seconds"), [(1000, 0.05), (8000, 1), (384_000, 10)])
def test_every_window_that_training_allows_has_a_front_end(rate, seconds):
    front_end = random_standalone(front_end=Sls().front_end(seconds, rate)).manifest.front_end
    assert np.isfinite(front_end.spectrogram(noise(seconds, rate))).all()

import numpy as np
import pytest
import torch
from scipy.special import softmax

from auricle import Client, Local
from auricle.backbones.find import Backbones
from auricle.errors import BadTaskFile
from auricle.model.adapter import unstack
from auricle.onnx.model import to_onnx
from auricle.serving.runtime import Runtime
from auricle.task.file import TaskFile
from tests.makers import noise, random_joined, random_task, scene, scores, tone, wav
from tests.onnx_runtime import Session
from tests.servers import TOKEN, Server

AUDIO = wav(tone(440) + noise())
SOUND = np.frombuffer(AUDIO[44:], "<i2") / np.float32(2**15)


@pytest.fixture(scope="module")
def file(backbone, whisper):
    return random_joined(backbone, whisper, kinds=("linear", "adapter"))


@pytest.fixture(scope="module")
def features(file, backbone, whisper):
    """Each branch's, from PyTorch."""
    found = []
    for network, branch, learned in zip(
        (backbone.load(), whisper.load()), file.manifest.branches, file.learned, strict=True
    ):
        adapter = unstack([torch.tensor(stack).float() for stack in learned.values()])
        spectrogram = torch.tensor(branch.front_end.spectrogram(SOUND))
        found.append(network(spectrogram[None], branch.profile, adapter)[0].numpy())
    return found


@pytest.fixture(scope="module")
def expected(file, features):
    return softmax(file.tensors["head.weight"] @ np.concatenate(features))


@pytest.fixture(scope="module")
def client(file, backbone, whisper, tmp_path_factory):
    flags = "--backbone", backbone.folder, "--backbone", whisper.folder, "--precision", "fp32"
    with Server(tmp_path_factory.mktemp("store"), *flags) as server:
        (client := Client(server.url, token=TOKEN)).publish(file.to_bytes())
        yield client


def test_the_head_reads_both_branches(client, expected):
    np.testing.assert_allclose(scores(client.classify(AUDIO, "joined"))[0], expected, atol=1e-3)


def test_an_event_is_found_with_the_scores_of_both_branches(client, expected):
    (event,) = client.detect(AUDIO, "joined", keep_steady=True).events
    assert event.score == pytest.approx(expected.max(), abs=1e-3)
    events = client.detect(wav(scene(6, (700, 3, 3.5))), "joined").events
    assert (events[0].start_s, events[-1].end_s) == pytest.approx((3, 3.5), abs=0.1)


def test_the_embedding_is_each_pooled_blocks_mean(client, features, backbone, whisper):
    by_row, blocks = features[0].reshape(-1, backbone.width), features[1].reshape(2, -1)
    (segment,) = client.embed(AUDIO, "joined").segments
    means = np.r_[by_row.mean(0), blocks[:, : whisper.width].ravel()]
    np.testing.assert_allclose(segment.embedding, means, atol=1e-3)


def test_onnx_gives_the_served_scores(client, file, expected, backbone, whisper):
    backbones = file.manifest.find_backbones([str(backbone.folder), str(whisper.folder)])
    session, longer = Session(to_onnx(file, backbones)), np.r_[SOUND, tone(3000, 1.4, level=0.6)]
    for samples, wanted in [
        (SOUND, expected),
        (longer, scores(client.classify(wav(longer), "joined"))[0]),
    ]:
        (found,) = session.run(["scores"], {"samples": samples})
        np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_a_file_needs_both_its_backbones_and_one_window(file, backbone, whisper):
    with pytest.raises(BadTaskFile, match="'whispering'"):
        file.check(Backbones(backbone))
    joined = file.manifest.joined.model_copy(update={"front_end": whisper.front_end(2, 16_000)})
    for change, cause in ({"joined": joined}, "same sample_rate"), ({"format": 1}, "format 1"):
        data = TaskFile(file.manifest.model_copy(update=change), file.tensors).to_bytes()
        with pytest.raises(BadTaskFile, match=cause):
            TaskFile.from_bytes(data)


def test_warming_up_reaches_a_second_branch_whose_first_is_warm(file, backbone, whisper, tmp_path):
    local = Local(tmp_path, backbone=[backbone, whisper], precision="fp32")
    for each in (
        random_task(backbone, "a", kind="linear"),
        file,
        random_task(backbone, kind="linear"),
    ):
        local.store.publish(each.manifest.task, each.to_bytes(), each.manifest)

    (runtime := Runtime(local.store, local.engine, 64)).warm()

    loaded = [local.store.resolve(x).digest in runtime.loader.cache for x in local.store.task_ids()]
    assert loaded == [True, True, False]  # the last has a graph that is warm already

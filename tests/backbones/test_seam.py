from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from auricle import Local
from auricle.backbones.find import Backbones
from auricle.engine.cuda.runner import Gpu
from auricle.engine.runner import Row
from auricle.errors import BadTaskFile
from auricle.onnx.model import to_onnx
from tests.backbones.toy import MIX, Toy
from tests.makers import noise, random_task, scores, tone, wav
from tests.onnx_runtime import Session

SOUND = tone(440) + noise()
TASK = random_task(Toy(), "toy", kind="linear", front_end=Toy().front_end(1, 16_000))
SPECTROGRAM = TASK.manifest.front_end.spectrogram(SOUND)
FEATURES = MIX @ SPECTROGRAM.mean(1)
SCORES = softmax(TASK.tensors["head.weight"] @ FEATURES)


def test_a_new_backbone_is_served_beside_the_vit(backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")  # for the export
    alone = Local(tmp_path, backbone=backbone.folder, precision="fp32")
    alone.publish(random_task(backbone, "vit").to_bytes())
    with pytest.raises(BadTaskFile, match="another backbone"):
        alone.publish(TASK.to_bytes())
    both = Local(tmp_path, backbone=[backbone, Toy()], precision="fp32")
    both.publish(TASK.to_bytes())

    with ThreadPoolExecutor(8) as threads:  # so that their rows wait for the same passes
        replies = list(
            threads.map(lambda task: both.classify(wav(SOUND), task), ["toy", "vit"] * 20)
        )

    expected = {"toy": SCORES, "vit": scores(alone.classify(wav(SOUND), "vit"))[0]}
    for reply in replies:
        np.testing.assert_allclose(scores(reply)[0], expected[reply.task], atol=1e-3)
    np.testing.assert_allclose(both.embed(wav(SOUND), "toy").segments[0].embedding, FEATURES, 1e-3)


def test_the_same_shapes_on_two_backbones_are_two_batch_keys(backbone):
    on_vit = random_task(backbone, kind="linear", front_end=TASK.manifest.front_end)
    ours, theirs = on_vit.manifest.graph, TASK.manifest.graph
    assert ours != theirs and ours.model_copy(update={"backbone": Toy.digest}) == theirs


def test_a_new_backbone_runs_in_the_gpus_runner():
    runner = Gpu("cpu", "fp32").runner(Toy())
    (features,) = runner.run(TASK.manifest.graph, [Row(SPECTROGRAM, runner.load([]))])
    np.testing.assert_allclose(features, FEATURES, 1e-4)


def test_a_new_backbone_exports_to_onnx():
    (found,) = Session(to_onnx(TASK, Backbones(Toy()))).run(["scores"], {"samples": SOUND})
    np.testing.assert_allclose(found, SCORES, atol=1e-3)

"""The one test of the real backbone, which is a download of 400 MB."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from auricle import Local, defaults
from auricle.audio.windows import Window
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.openvino.graph_files import scales_file
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.manifest import Evidence, SelfCheck
from tests.makers import scores, wav

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI")
    and not try_to_load_from_cache(f"timm/{defaults.BACKBONE}", "model.safetensors"),
    reason="the backbone is not downloaded yet; `make serve` fetches it",
)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return Local(tmp_path_factory.mktemp("store"))


def test_a_new_store_calls_the_readmes_clip_a_dog(local):
    assert [task.task for task in local.tasks()] == ["esc50", "keywords"]
    assert local.classify(ROOT / "examples" / "bark.wav", "esc50").label == "dog"
    assert scales_file(local.engine.backbones.first).exists()


@pytest.mark.parametrize("name", ["esc50", "keywords"])
def test_a_shipped_task_is_served_as_it_was_trained(local, name):
    file = TaskFile.from_bytes(local.download(name))
    window = Window.of(self_check.signal(file.manifest.front_end))

    ((_, scored),) = local.engine.score(local.engine.load(file), iter([window]))

    np.testing.assert_allclose(scored.scores, file.manifest.evidence.self_check.scores, atol=0.08)
    assert "CC BY" in file.manifest.evidence.credit


def test_an_adapter_that_int8_would_change_is_served_right(local):
    file = TaskFile.from_bytes(local.download("keywords"))
    bias = file.tensors["adapter.up_bias"].copy()
    bias[0, 0, :8] += 30  # far beyond the ranges of the int8 scales
    file = replace(file, tensors=file.tensors | {"adapter.up_bias": bias})
    exact, signal = (
        Engine(Backbones(local.engine.backbones.first), "cpu", "fp32"),
        self_check.signal(file.manifest.front_end),
    )
    ((_, scored),) = exact.score(exact.load(file), iter([Window.of(signal)]))
    evidence = Evidence(
        self_check=SelfCheck(signal=self_check.SIGNAL, scores=scored.scores.tolist())
    )
    file = replace(file, manifest=file.manifest.model_copy(update={"evidence": evidence}))

    reply = local.classify(wav(signal), local.publish(file.to_bytes(), "wide").task, top_k=10)

    np.testing.assert_allclose(scores(reply)[0], scored.scores, atol=0.02)

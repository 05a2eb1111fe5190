"""The one test of the real backbones, which are a download of 240 MB."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from safetensors.numpy import load_file

from auricle import Local, defaults
from auricle.audio.windows import Window
from auricle.backbones.find import BUILT_IN
from auricle.engine.openvino.graph_files import scales_file
from auricle.task import self_check
from auricle.task.file import TaskFile
from tests.servers import auricle

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not try_to_load_from_cache(defaults.WHISPER, "model.safetensors"),
    reason="the backbones are not downloaded yet; `make serve` fetches them",
)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return Local(tmp_path_factory.mktemp("store"))


def test_a_new_store_calls_the_readmes_clip_a_dog(local):
    assert [task.task for task in local.tasks()] == ["esc50", "keywords"]
    assert local.classify(ROOT / "examples" / "bark.wav", "esc50").label == "dog"


def test_classifying_leaves_no_store_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = auricle("classify", ROOT / "examples" / "bark.wav", "--task", "esc50")
    assert "\tdog\t" in done.stdout and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["esc50", "keywords"])
def test_faint_hiss_is_no_event(local, name):
    hiss = np.random.default_rng(7).normal(0, 0.002, 30 * 16_000)
    assert local.classify(hiss, name, sample_rate=16_000).status == "background"
    assert not local.detect(hiss, name, sample_rate=16_000).events


@pytest.mark.parametrize("name", ["esc50", "keywords"])
def test_a_shipped_task_is_served_as_it_was_trained(local, name):
    file = TaskFile.from_bytes(local.download(name))
    window = Window.of(self_check.signal(file.manifest.front_end))

    ((_, scored),) = local.engine.score(local.engine.load(file), iter([window]))

    np.testing.assert_allclose(scored.scores, file.manifest.evidence.self_check.scores, atol=0.08)
    assert "CC BY" in file.manifest.evidence.credit


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_backbone_has_int8_scales(name):
    scales = load_file(scales_file(SimpleNamespace(digest=BUILT_IN[name])))
    assert scales
    assert all((high > low).all() for low, high, _ in scales.values())

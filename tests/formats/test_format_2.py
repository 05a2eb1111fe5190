"""Users hold files like those in 2/. Never change that folder: mend the code."""

import json
from pathlib import Path

import pytest

from auricle.local import Local
from tests.formats.makings import clip, save_backbone, save_whisper
from tests.formats.test_format_1 import assert_answers

FIXTURES = Path(__file__).with_name("2")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    backbones = save_backbone(folder / "arithmetic"), save_whisper(folder / "whispering")
    return Local(folder / "store", backbone=backbones, device="cpu", precision="fp32")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_task_file_gives_its_scores(local, name):
    task = local.publish(FIXTURES / f"{name}.safetensors").task
    assert_answers(local.classify(clip(), task), EXPECTED[name])

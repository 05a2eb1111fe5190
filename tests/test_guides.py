"""Follows each guide on the real backbones, and compares what it prints with what it shows."""

import os
import shlex
import subprocess
import sys

import pytest
from huggingface_hub import try_to_load_from_cache

from auricle import defaults
from tests.manual import ROOT, assert_shows, examples, run
from tests.servers import Server

GUIDES = ROOT / "docs" / "guides"

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not try_to_load_from_cache(defaults.WHISPER, "model.safetensors"),
    reason="the backbones are not downloaded yet; `make serve` fetches them",
)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guides")
    subprocess.run([sys.executable, ROOT / "examples" / "practice.py"], cwd=folder, check=True)
    return folder


def follow(guide, checkout, url=None):
    """Returns each step's output."""
    steps = [step for step in examples(GUIDES / f"{guide}.md") if step.runs]
    assert steps[-1].shown, "A guide ends in a result that the reader can check."
    outputs = []
    for step in steps:
        outputs.append(run(step, checkout, url))
        if step.shown:
            assert_shows(step.shown, outputs[-1])
    return outputs


@pytest.mark.parametrize("guide", ["classify", "watch-a-machine", "listen-for-words"])
def test_a_guide_gives_the_results_that_it_shows(checkout, guide):
    follow(guide, checkout)


def test_the_guide_to_calls_finds_the_wren_and_not_the_owl(checkout):
    hits, *_ = follow("find-calls", checkout)

    # The calls are alike, so their order may differ between CPUs.
    spans = [line.split("\t")[1:3] for line in hits.splitlines()]
    middles = [(float(start) + float(end)) / 2 % 6 for start, end in spans]
    assert middles == pytest.approx([3.3] * 3, abs=0.5)


def test_the_guide_to_deploying_rolls_a_version_out_and_back(checkout):
    *command, store = shlex.split(next(examples(GUIDES / "deploy.md")).code)
    assert command == ["auricle", "serve", "--store"]

    with Server(checkout / store) as server:
        follow("deploy", checkout, server.url)

"""Users hold files and stores like those in 1/. Never change that folder: mend the code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from auricle.local import Local
from auricle.serving.runtime import Runtime
from auricle.store.store import Store
from auricle.task.file import TaskFile
from auricle.task.manifest import Manifest
from tests.formats.makings import clip, save_backbone, standalone_file
from tests.makers import scores

FIXTURES = Path(__file__).with_name("1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    store = shutil.copytree(FIXTURES / "store", folder / "store")
    return Local(
        store, backbone=save_backbone(folder / "arithmetic"), device="cpu", precision="fp32"
    )


def assert_answers(reply, expected):
    assert (reply.label, reply.status) == (expected["label"], expected["status"])
    np.testing.assert_allclose(scores(reply), expected["scores"], atol=2e-4)


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_a_task_file_gives_its_scores(local, name):
    task = local.publish(FIXTURES / f"{name}.safetensors").task
    assert_answers(local.classify(clip(), task), EXPECTED["files"][name])


def test_a_standalone_task_gives_its_scores(local):
    fixture = json.loads((FIXTURES / "standalone.json").read_text())
    task = local.publish(standalone_file(fixture["manifest"], fixture["shapes"])).task
    assert_answers(local.classify(clip(), task), fixture)


def test_the_store_has_its_versions_and_their_scores(local):
    found = local.task("acme.pump")
    assert (found.version, found.previous, found.revision) == (3, 2, 11)
    assert (found.rollout.version, found.rollout.mode, found.rollout.share) == (4, "shadow", 0.25)
    assert [str(v.version) for v in found.versions] == list(EXPECTED["store"])
    for version, expected in EXPECTED["store"].items():
        assert_answers(local.classify(clip(), "acme.pump", version=int(version)), expected)
    assert [[e.event, e.by] for e in local.log("acme.pump")] == EXPECTED["log"]
    assert local.restore("deleted").version == 1


def test_graphs_that_have_one_name_in_the_log_are_both_warmed(local, tmp_path, monkeypatch):
    monkeypatch.setattr(Manifest, "graph_name", "128x256-16x16-1-global-rows")
    store, digests = Store(tmp_path), []
    for name in "adapter-softmax", "linear-softmax":
        data = (FIXTURES / f"{name}.safetensors").read_bytes()
        digests.append(store.publish(name, data, TaskFile.from_bytes(data).manifest)[0].digest)
    (runtime := Runtime(store, local.engine, 64)).warm()
    assert all(digest in runtime.loader.cache for digest in digests)


def test_the_store_has_its_keys(local):
    ring = local.store.keys.current()
    key = ring.find(b"auricle_fixture-acme-ci")
    assert (key.name, key.namespace, key.scopes) == ("acme-ci", "acme", ("classify", "publish"))
    assert ring.find(b"auricle_fixture-revoked") is None and ring.by_name["revoked"].revoked_at


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_a_manifest_is_shown_as_it_was_written(local, name):
    with safe_open(path := FIXTURES / f"{name}.safetensors", "np") as file:
        written = json.loads(file.metadata()["auricle"])
    assert local.task(local.publish(path).task).manifest == {"min_lead": None} | written

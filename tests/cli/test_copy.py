import shutil
from pathlib import Path

import pytest

from auricle.api.replies import Grant, RolloutPlan
from auricle.store.store import Store
from tests.makers import random_task
from tests.servers import auricle


def publish(store, backbone, task, seed):
    file = random_task(backbone, task, seed, kind="linear")
    store.publish(task, file.to_bytes(), file.manifest)


@pytest.fixture
def old(tmp_path, backbone):
    store = Store(tmp_path / "old")
    store.initialise([])
    for seed in range(4):
        publish(store, backbone, "acme.pump", seed)
    store.prune("acme.pump", keep=2)
    store.make_live("acme.pump", 3)
    store.start_rollout("acme.pump", RolloutPlan(version=4, mode="canary", share=0.5))
    publish(store, backbone, "gone", 0)
    store.delete("gone")
    store.keys.add(Grant(name="app", namespace="acme", scopes=["classify"]))
    return store


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_store_comes_back_from_s3_byte_for_byte(old, s3, tmp_path):
    url = s3.new_store()
    for source, target in [(tmp_path / "old", url), (url, tmp_path / "back")]:
        done = auricle("tasks", "copy", source, target, "--keys")
        assert done.stdout == "acme.pump: copied to revision 7\ngone: copied to revision 2\n"
    assert contents(tmp_path / "back") == contents(tmp_path / "old")


def test_a_second_copy_catches_up_and_takes_what_was_pruned(old, backbone, tmp_path):
    command = "tasks", "copy", tmp_path / "old", tmp_path / "new"
    done = auricle(*command, "--prefix", "acme.")
    assert "--keys" in done.stderr and Store(tmp_path / "new").task_ids() == ["acme.pump"]
    publish(old, backbone, "acme.pump", 9)
    old.prune("acme.pump", keep=0)
    assert auricle(*command, "--keys").returncode == 0
    assert contents(tmp_path / "new") == contents(tmp_path / "old")
    assert auricle(*command).stdout.count("already") == 2


def test_a_task_with_another_past_is_left_alone_and_the_rest_go_on(old, backbone, tmp_path):
    new = Store(tmp_path / "new")
    publish(new, backbone, "acme.pump", 9)
    publish(new, backbone, "gone", 0)  # the same publish, at another time
    before = contents(tmp_path / "new/files"), new.history("acme.pump")
    done = auricle("tasks", "copy", tmp_path / "old", tmp_path / "new")
    assert done.returncode == 1 and "acme.pump: The two stores have different" in done.stderr
    assert (contents(tmp_path / "new/files"), new.history("acme.pump")) == before
    assert new.history("gone").revision == 2


def test_a_damaged_file_keeps_its_task_from_being_copied(old, tmp_path):
    next(tmp_path.glob("old/files/acme.pump/*")).write_bytes(b"!")
    done = auricle("tasks", "copy", tmp_path / "old", tmp_path / "new")
    assert done.returncode == 1 and "damaged" in done.stderr
    assert Store(tmp_path / "new").task_ids() == ["gone"]


def test_a_mistyped_source_or_prefix_makes_no_store(old, tmp_path):
    for source, prefix, message in [("odl", "", "not a store"), ("old", "amce", "No task")]:
        done = auricle("tasks", "copy", tmp_path / source, tmp_path / "new", "--prefix", prefix)
        assert done.returncode == 1 and message in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_released_store_is_copied_and_caught_up_whatever_its_graphs_are_called(
    backbone, tmp_path
):
    source = shutil.copytree(Path(__file__).parents[1] / "formats/1/store", tmp_path / "released")
    command = "tasks", "copy", source, tmp_path / "new", "--keys"
    assert auricle(*command).returncode == 0
    publish(Store(source), backbone, "acme.pump", 0)
    assert auricle(*command).stdout.startswith("acme.pump: copied to revision 12\n")
    assert contents(tmp_path / "new") == contents(source)

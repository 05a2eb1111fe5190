import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from auricle.errors import BadRequest, BadSetting, NotFound, StoreError
from auricle.store.backends.backend import open_backend
from auricle.store.store import Store
from tests.makers import random_task


@pytest.fixture
def backend(location):
    return open_backend(location)


@pytest.fixture
def store(location, files):
    store = Store(location)
    store.publish("t", *files[0])
    store.publish("t", *files[1])
    return store


def live(store, task="t"):
    published = store.resolve(task)
    return published.version, store.files.read(task, published)


def test_the_latest_version_is_live_and_earlier_ones_stay(store, files):
    assert live(store) == (2, files[1][0])
    assert store.resolve("t", 1).digest == hashlib.sha256(files[0][0]).hexdigest()
    with pytest.raises(NotFound, match="no version 3"):
        store.make_live("t", 3)


def test_only_the_live_bytes_make_no_new_version(store, files):
    published, change = store.publish("t", *files[1])
    assert (published.version, change.made) == (2, False)
    published, change = store.publish("t", *files[0])
    assert (published.version, change.made) == (3, True)


def test_no_number_is_reused_after_a_roll_back_or_a_delete(store, files, location, backend):
    store.make_live("t", 1)
    assert live(store) == (1, files[0][0])
    assert store.publish("t", *files[2])[0].version == 3
    store.delete("t")
    for call in (store.resolve, store.delete):
        with pytest.raises(NotFound, match="no task 't'"):
            call("t")
    assert Store(location).publish("t", *files[2])[0].version == 4
    log = [json.loads(backend.read(key))["event"] for key in sorted(backend.walk("logs/t"))]
    assert log == ["published", "published", "made_live", "published", "deleted", "published"]


def test_racing_publishers_each_get_a_version_of_their_own(location, backend, files):
    # Each further writer at once makes SeaweedFS back off for seconds more.
    with ThreadPoolExecutor(2 if backend.remote else len(files)) as threads:
        won = list(threads.map(lambda file: Store(location).publish("t", *file)[0], files))
    assert sorted(published.version for published in won) == list(range(1, len(files) + 1))
    store = Store(location)
    for published, (data, _) in zip(won, files, strict=True):
        assert store.files.read("t", store.resolve("t", published.version)) == data
    assert not [key for key in backend.walk("") if key.startswith((".draft", "checks"))]


def test_two_stores_in_one_place_see_each_others_writes(store, files, location):
    other = Store(location)
    assert live(other) == live(store)
    other.make_live("t", 1)
    assert live(store) == (1, files[0][0])
    store.delete("t")
    with pytest.raises(NotFound):
        other.resolve("t")


def test_a_damaged_file_is_noticed_and_publishing_it_again_mends_it(store, files, backend):
    (key,) = (key for key in backend.walk("files/t") if store.resolve("t").digest in key)
    backend.put(key, files[1][0][:-1] + b"!")
    with pytest.raises(StoreError, match="damaged"):
        live(store)
    store.publish("t", *files[1])
    assert live(store) == (2, files[1][0])


def test_a_manifest_of_any_size_is_read_and_an_empty_file_is_damage(store, backend, backbone):
    wide = random_task(backbone, labels=[f"{n:060}" for n in range(1000)], kind="linear")
    assert len(wide.manifest.model_dump_json()) > 2**16
    published, _ = store.publish("wide", wide.to_bytes(), wide.manifest)
    assert store.files.manifest("wide", published) == wide.manifest
    backend.put(*backend.walk("files/wide"), b"")
    with pytest.raises(StoreError, match="damaged"):
        store.files.manifest("wide", published)


def test_a_damaged_log_stops_only_its_own_task(store, files, location, backend):
    store.publish("other", *files[0])
    backend.put("logs/t/00000002.json", b"{")
    with pytest.raises(StoreError, match=r"logs/t/00000002\.json"):
        live(Store(location))
    assert live(Store(location), "other") == (1, files[0][0])


def test_only_a_new_store_is_seeded(location, files):
    store = Store(f"{location}/new")
    store.initialise(files[:1])
    assert live(store, "random") == (1, files[0][0])
    store.delete("random")
    store.initialise(files[1:2])
    with pytest.raises(NotFound):
        store.resolve("random")


def test_a_store_in_a_later_format_is_refused(location, backend):
    backend.put("store.json", b'{"format": 2}')
    with pytest.raises(BadSetting, match="Upgrade"):
        Store(location).initialise([])


@pytest.mark.parametrize("task", ["", "..", "../t", "a/b", "T", "a.b.c", "t\n", "t" * 64])
def test_a_name_that_is_no_task_id_writes_nothing(location, backend, files, task):
    with pytest.raises(BadRequest, match="not a task ID"):
        Store(location).publish(task, *files[0])
    assert not backend.names("")


def test_pruning_one_task_leaves_another_the_file_that_they_share(store, files, location, backend):
    store.publish("other", *files[1])
    assert backend.remote or next(location.glob("files/other/*")).stat().st_nlink == 2
    store.delete("t")
    store.prune("t", keep=5)
    assert not backend.names("files/t")
    assert live(store, "other") == (1, files[1][0])


@pytest.mark.parametrize("step", ["create", "remove"])
def test_a_prune_and_a_publish_of_the_same_bytes_can_interleave(store, files, location, step):
    """One of them runs whole just before the other's last step."""
    other, last_step = Store(location), getattr(store._backend, step)
    writes = [lambda s: s.publish("t", *files[0]), lambda s: s.prune("t", keep=0)]
    outer, inner = writes if step == "create" else writes[::-1]

    def interrupted(*arguments):
        setattr(store._backend, step, last_step)
        inner(other)
        return last_step(*arguments)

    setattr(store._backend, step, interrupted)
    outer(store)
    assert live(store) == (3, files[0][0])
    assert list(store.history("t").versions) == [2, 3]

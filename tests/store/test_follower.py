import threading
from contextlib import closing, suppress

import pytest

from auricle.api.replies import Grant
from auricle.errors import Conflict, NotFound, StoreError, Unavailable
from auricle.store import follower
from auricle.store.backends.backend import open_backend
from auricle.store.change_feed import ChangeFeed
from auricle.store.store import Store, Writer
from tests.servers import wait_until


@pytest.fixture
def url(s3):
    return s3.new_store()


@pytest.fixture
def writer(url, files):
    store = Store(url)
    store.publish("t", *files[0])
    return store


@pytest.fixture
def reader(url, writer, proxy):
    with closing(Store(url)) as store:
        yield store


def follow(store):
    store.follow(lambda old, new: None)
    store.keys.follow()


def polled_again(proxy, what):
    before = len(proxy.seen)
    wait_until(lambda: sum(what in path for _, path in proxy.seen[before:]) >= 2)


def test_requests_read_nothing_and_polls_name_no_task(reader, writer, proxy, files):
    for n in range(20):
        writer.publish(f"t{n}", *files[0])
    follow(reader)
    proxy.seen.clear()
    for n in range(1000):
        assert reader.recent(f"t{n}").revision == (n < 20)
        assert not reader.keys.recent().on
    polled_again(proxy, "/notices/")
    assert {path.split("/", 4)[4] for _, path in proxy.seen} <= {
        "notices/000000000022",
        "keys/00000001.json",
    }
    assert len(reader.task_ids()) == 21  # made-up names were not kept


def test_its_own_writes_show_at_once_and_others_follow(reader, writer, proxy, files):
    follow(reader)
    writer.publish("new", *files[0])
    writer.delete("t")
    wait_until(lambda: reader.recent("new").live and not reader.recent("t").live)
    secret = writer.keys.add(Grant(name="k", namespace="*", scopes=["classify"])).key.encode()
    wait_until(lambda: reader.keys.recent().find(secret))
    reader.close()  # so that no poll can be what shows them
    reader.publish("mine", *files[0])
    reader.keys.revoke("k")
    assert reader.recent("mine").live and not reader.keys.recent().find(secret)


def test_a_version_is_shown_only_once_prepared_and_holds_up_no_other(reader, writer, files):
    reached, prepared = threading.Event(), threading.Event()

    def prepare(old, new):
        if new.revision == 2:
            reached.set()
            prepared.wait(60)

    reader.follow(prepare)
    writer.publish("t", *files[1])
    writer.publish("other", *files[1])
    wait_until(lambda: reached.is_set() and reader.recent("other").live)
    assert reader.recent("t").live.version == 1
    prepared.set()
    wait_until(lambda: reader.recent("t").live.version == 2)


def test_a_log_that_could_not_be_read_is_tried_again(reader, writer, proxy, files):
    follow(reader)
    proxy.answer = lambda method, path, forward: 403 if "/logs/" in path else forward()
    proxy.seen.clear()
    writer.publish("t", *files[1])
    wait_until(lambda: sum("/logs/" in path for _, path in proxy.seen) >= 2)
    assert reader.recent("t").live.version == 1
    proxy.answer = lambda method, path, forward: forward()
    wait_until(lambda: reader.recent("t").live.version == 2)


def refuse_notices(proxy, times=1000):
    left = iter(range(times))
    proxy.answer = lambda method, path, forward: (
        403 if method == "PUT" and "/notices/" in path and next(left, -1) >= 0 else forward()
    )


def test_a_notice_that_fails_once_fails_no_write(reader, url, proxy):
    follow(reader)
    refuse_notices(proxy, 1)
    Store(url).delete("t")
    wait_until(lambda: not reader.recent("t").live)


def test_a_failed_notice_is_posted_when_the_store_takes_it(reader, url, proxy):
    follow(reader)
    refuse_notices(proxy, 4)
    with closing(Store(url)) as store:
        with pytest.raises(StoreError, match="notices"):
            store.delete("t")
        wait_until(lambda: not reader.recent("t").live)


def test_a_write_whose_answer_was_lost_gets_a_notice(reader, url, proxy):
    def lose(method, path, forward):
        answer = forward()
        return 500 if method == "PUT" and "/logs/" in path else answer

    follow(reader)
    proxy.answer = lose
    with closing(Store(url)) as store:
        with pytest.raises(Unavailable):
            store.delete("t")
        wait_until(lambda: not reader.recent("t").live)


@pytest.mark.parametrize("found_by", ["survey", "second try"])
@pytest.mark.parametrize("write", ["publish", "delete", "publish at a revision"])
def test_a_write_is_found_though_its_writer_left_without_a_notice(
    reader, url, proxy, files, monkeypatch, found_by, write
):
    def send():
        with closing(Store(url)) as store:
            if write == "delete":
                store.delete("t")
            else:
                store.publish("t", *files[1], by=Writer(revision=None if write == "publish" else 1))

    if found_by == "survey":
        monkeypatch.setattr(follower, "SURVEY_S", 0.1)
    follow(reader)
    refuse_notices(proxy)
    with pytest.raises(StoreError, match="notices"):
        send()
    if found_by == "second try":
        refuse_notices(proxy, 0)
        with suppress(NotFound, Conflict):
            send()
    wait_until(lambda: reader.recent("t").revision == 2)


def test_damage_stops_its_own_task_or_every_key_until_mended(reader, writer, url, proxy, files):
    backend = open_backend(url)
    backend.put("logs/bad/00000001.json", b"{")
    backend.put("notices/000000000002", b"\xff/")
    follow(reader)
    backend.put("keys/00000001.json", b"{")
    backend.put("notices/000000000003", b"\xff/")
    polled_again(proxy, "/keys/")
    polled_again(proxy, "/keys/")
    for read in (lambda: reader.recent("bad"), reader.keys.recent):
        with pytest.raises(StoreError, match="damaged"):
            read()
    backend.remove("keys/00000001.json")
    writer.publish("t", *files[1])
    wait_until(lambda: reader.recent("t").live.version == 2)
    polled_again(proxy, "/keys/")
    assert not reader.keys.recent().on


def test_keys_that_cannot_be_read_at_the_start_are_an_error(reader, proxy):
    proxy.answer = lambda *_: 403
    with pytest.raises(Unavailable):
        reader.keys.follow()


def test_the_last_notice_is_found_at_any_length(tmp_path):
    for count in range(20):
        assert ChangeFeed(open_backend(tmp_path)).last() == count
        ChangeFeed(open_backend(tmp_path)).post("t", count)

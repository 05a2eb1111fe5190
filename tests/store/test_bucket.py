import sys
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from auricle.errors import BadSetting, StoreError, Unavailable
from auricle.store.store import Store
from tests.s3 import NO_LIST_ID, READER_ID
from tests.servers import free_port


@pytest.mark.parametrize(("lands", "status"), [(True, 500), (False, 409)])
def test_a_write_that_is_sent_again_makes_one_version(s3, proxy, files, lands, status):
    """Either its answer was lost, or it was refused for a rival's write that came to nothing."""
    store, spoiled = Store(s3.new_store()), set()

    def answer(method, path, forward):
        if method != "PUT" or "/logs/" not in path or path in spoiled:
            return forward()
        spoiled.add(path)
        if lands:
            forward()
        return status

    proxy.answer = answer
    published, change = store.publish("t", *files[0])
    assert (published.version, change.made) == (1, True)
    assert store.delete("t").made
    assert store.history("t").revision == len(spoiled) == 2


@pytest.mark.races
def test_a_server_whose_check_is_not_atomic_is_refused_all_but_one_publisher(s3, proxy, files):
    url, finished = s3.new_store(), set()

    def look_and_then_write(method, path, forward):
        if method != "PUT":
            return forward()
        was_there = path in finished
        time.sleep(0.2 if not finished else 0)
        status = forward()
        finished.add(path)
        return status if was_there else 200

    proxy.answer = look_and_then_write
    with pytest.raises(StoreError, match=r"two writers.*\?publishers=one"):
        Store(url).publish("t", *files[0])
    assert Store(url).task_ids() == []
    alone = Store(f"{url}?publishers=one")
    with ThreadPoolExecutor(8) as threads:
        won = threads.map(lambda file: alone.publish("t", *file)[0], files[:8])
        assert {published.version: published for published in won} == Store(url).history(
            "t"
        ).versions
    assert alone.history("t").last_version == 8


@pytest.mark.races
def test_a_server_that_ignores_the_condition_is_refused_even_one_publisher(s3, proxy, files):
    proxy.answer = lambda method, path, forward: 200 if (status := forward()) == 412 else status
    with pytest.raises(StoreError, match="ignores If-None-Match"):
        Store(f"{s3.new_store()}?publishers=one").publish("t", *files[0])


def test_credentials_that_only_read_are_enough_to_serve(s3, files, monkeypatch):
    Store(url := s3.new_store()).initialise(files[:1])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_ID)
    reader = Store(url)
    reader.initialise(files[:1])
    with pytest.raises(StoreError, match="AccessDenied"):
        reader.publish("random", *files[1])
    assert reader.files.read("random", reader.resolve("random")) == files[0][0]


@pytest.mark.parametrize(
    ("bucket", "setting", "cause"),
    [
        ("absent", {}, "NoSuchBucket"),
        ("bucket", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "SignatureDoesNotMatch"),
        ("bucket", {"AWS_ACCESS_KEY_ID": "hunter2"}, "InvalidAccessKeyId"),
        ("bucket", {"AWS_ENDPOINT_URL": f"http://id:hunter2@127.0.0.1:{free_port()}"}, "no answer"),
    ],
)
def test_a_wrong_setting_is_named_and_is_not_an_empty_store(
    s3, monkeypatch, bucket, setting, cause
):
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match=cause) as caught:
        Store(f"s3://{bucket}/store").keys.current()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def bucket_at(url):
    from auricle.store.backends.bucket import Bucket  # it needs the extra

    return Bucket(url)


@pytest.mark.parametrize(
    ("status", "code"), [(301, "PermanentRedirect"), (400, "AuthorizationHeaderMalformed")]
)
def test_a_wrong_region_is_named(s3, proxy, status, code):
    bucket = bucket_at(s3.new_store())
    proxy.answer, proxy.body = lambda *_: status, f"<Error><Code>{code}</Code></Error>".encode()
    for call in bucket.read, bucket.names, bucket.walk, bucket.remove:
        with pytest.raises((Unavailable, StoreError), match=r"another region\. Set AWS_REGION"):
            call("logs")
    with pytest.raises(StoreError, match="another region"):
        bucket.put("new", b"x")


def test_a_denied_list_names_its_permission(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", NO_LIST_ID)
    bucket = bucket_at(s3.new_store())
    for call in bucket.names, bucket.walk:
        with pytest.raises(Unavailable, match=r"AccessDenied.* s3:ListBucket"):
            call("logs")


def test_a_denied_delete_names_its_permission(s3, proxy, monkeypatch):
    """S3 denies the whole request, or else one key inside a reply of 200."""
    bucket_at(url := s3.new_store()).put("kept", b"x")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_ID)
    bucket = bucket_at(url)
    with pytest.raises(StoreError, match=r"AccessDenied.* s3:DeleteObject"):
        bucket.remove("kept")
    assert bucket.read("kept") == b"x"
    key = f"<Key>{url.removeprefix('s3://bucket/')}/kept</Key>"
    error = f"<Error>{key}<Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    proxy.answer, proxy.body = lambda *_: 200, f"<DeleteResult>{error}</DeleteResult>".encode()
    with pytest.raises(StoreError, match=r"AccessDenied.* s3:DeleteObject"):
        bucket.remove("kept")


@pytest.mark.parametrize(
    "url", ["s3://", "s3://id:hunter2@bucket", "s3://b/../a", "s3://b/a?key=hunter2", "gs://b"]
)
def test_a_bad_url_is_refused_and_not_repeated(s3, url):
    with pytest.raises(BadSetting, match="s3://BUCKET/PREFIX") as caught:
        Store(url)
    assert "hunter2" not in str(caught.value)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "auricle.store.backends.bucket", raising=False)
    monkeypatch.setitem(sys.modules, "obstore.exceptions", None)
    with pytest.raises(BadSetting, match=r"\[s3\]"):
        Store("s3://bucket")


def test_in_an_outage_only_one_call_waits(s3, proxy):
    store, back = Store(s3.new_store()), threading.Event()
    proxy.answer = lambda *_: 503
    with pytest.raises(Unavailable, match="503"):
        store.history("t")
    proxy.answer = lambda method, path, forward: back.wait(60) and forward()
    with ThreadPoolExecutor(8) as threads:
        calls = as_completed([threads.submit(store.history, "t") for _ in range(8)])
        assert Counter(type(next(calls).exception()) for _ in range(7)) == {Unavailable: 7}
        back.set()
        assert next(calls).result().revision == 0

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate
from time import time
from types import SimpleNamespace

import httpx
import pytest

from auricle import Client, Local
from auricle.client import transport
from auricle.client.token import saved_or_new_token
from auricle.errors import BadAudio, BadRequest, BadTaskFile, Busy, NotFound, Unavailable
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, free_port


@pytest.fixture(params=["client", "local"])
def target(request, server, backbone, tmp_path):
    if request.param == "client":
        return Client(server.url, token=TOKEN)
    return Local(tmp_path / "store", backbone=str(backbone.folder))


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """The requests that a client makes. None reaches a socket."""
    requests = []

    def handle(_, request):
        requests.append(request)
        return (
            httpx.Response(204) if request.method == "DELETE" else httpx.Response(200, html="<p>")
        )

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return requests


def test_a_path_bytes_and_an_open_file_are_all_read_whole(target, backbone, tmp_path):
    random = random_task(backbone, "sources").to_bytes()
    (written := io.BytesIO()).write(random)
    assert target.download(target.publish(written).task) == random
    (path := tmp_path / "clip.wav").write_bytes(clip := wav(tone(440)))
    with path.open("rb") as file:
        replies = [target.classify(source, "sources") for source in (path, str(path), file, file)]
    assert replies == [target.classify(clip, "sources")] * 4


def test_client_and_local_raise_the_same_errors(target, backbone):
    target.publish(random_task(backbone, "errors").to_bytes())
    for error, call in [
        (BadAudio, lambda: target.classify(b"text", "errors")),
        (BadRequest, lambda: target.classify(b"text", "errors", top_k=0)),
        (BadRequest, lambda: target.delete("../errors")),
        (BadTaskFile, lambda: target.publish(b"text")),
        (NotFound, lambda: target.make_live("errors", 2)),
        (NotFound, lambda: target.task("absent")),
    ]:
        with pytest.raises(error):
            call()


def test_the_client_follows_pages(server, backbone):
    client, data = (
        Client(server.url, token=TOKEN),
        random_task(backbone, kind="linear").to_bytes(),
    )
    names = [client.publish(data, f"many.{n:03}").task for n in range(101)]
    assert [task.task for task in client.tasks("many.")] == names


@pytest.mark.parametrize(
    ("host", "trusted"),
    [("127.0.0.1", True), ("localhost", True), ("[::1]", True), ("localhost.invalid", False)],
)
def test_the_saved_token_goes_only_to_this_machine(sent, host, trusted):
    token = saved_or_new_token()
    Client(f"http://{host}:8000").delete("task")
    assert sent[0].headers.get("Authorization") == (f"Bearer {token}" if trusted else None)


def test_a_given_token_comes_before_the_variable_and_that_before_the_saved_one(sent, monkeypatch):
    saved_or_new_token()
    monkeypatch.setenv("AURICLE_ADMIN_TOKEN", "variable")
    Client(token="given").delete("task")
    Client().delete("task")
    assert [r.headers["Authorization"] for r in sent] == ["Bearer given", "Bearer variable"]


def test_servers_that_start_together_make_one_token(sent):
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: saved_or_new_token(), range(8)))) == 1


def test_another_kind_of_server_is_named_as_the_cause(sent):
    with pytest.raises(Unavailable, match="not as auricle does"):
        Client().task("task")


def test_no_server_is_named_as_the_cause():
    with pytest.raises(Unavailable, match="auricle serve"):
        Client(f"127.0.0.1:{free_port()}", retries=1).task("task")


def test_the_client_imports_no_engine():
    code = "import sys; from auricle import Client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "openvino"} & set(modules)


@pytest.fixture
def replies(monkeypatch):
    """Answers or errors for the client's next requests, with the bodies and waits that it made."""
    script = SimpleNamespace(queue=[], bodies=[], waits=[])

    def handle(_, request):
        script.bodies.append(request.read())
        if isinstance(reply := script.queue.pop(0), Exception):
            raise reply
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=script.waits.append, time=time))
    return script


def refused(status, code, **headers):
    error = {"error": {"code": code, "message": "No."}}
    return httpx.Response(status, json=error, headers={"Retry-After": headers.get("after", "")})


def test_a_retry_waits_as_long_as_it_is_told_and_sends_the_whole_file_again(replies):
    replies.queue += [
        refused(429, "busy", after="7"),
        refused(503, "unavailable", after=formatdate(time() + 60, usegmt=True)),
        httpx.ReadError("reset"),
        refused(429, "busy", after="1"),
    ]
    with pytest.raises(Busy):
        Client(retries=3).classify(b"audio", "task")
    assert replies.bodies == [b"audio"] * 4
    assert [round(wait, -1) for wait in replies.waits] == [10, 60, 0] and replies.waits[0] > 7


@pytest.mark.parametrize(
    ("first", "requests"),
    [
        (httpx.ConnectError("refused"), 2),
        (refused(429, "busy"), 2),
        (refused(429, "busy", after="9999"), 1),
        (httpx.ReadError("reset"), 1),
        (httpx.Response(502), 1),
    ],
)
def test_a_write_is_sent_again_only_if_it_cannot_have_been_done(replies, first, requests):
    replies.queue += [first, httpx.Response(204)]
    with suppress(Unavailable, Busy):
        Client().delete("task")
    assert len(replies.bodies) == requests

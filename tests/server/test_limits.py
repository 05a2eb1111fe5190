import asyncio
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest
from starlette.requests import Request

from auricle.client.client import Client
from auricle.errors import Busy, TooLarge, TooSlow
from auricle_server.request import uploads
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, wait_until

CLIP = wav(tone(440))
PATHS = ["/classify?task=random", "/classify/many?task=random", "/detect?task=random"]
PATHS += ["/embed", "/hf/random"]


@pytest.fixture(scope="module")
def server(backbone, tmp_path_factory):
    """Set up by variables, in place of flags."""
    env = {"AURICLE_BACKBONE": str(backbone.folder), "AURICLE_QUEUE": "1"}
    with Server(tmp_path_factory.mktemp("store"), env=env | {"AURICLE_MAX_UPLOAD_MB": "1"}) as it:
        Client(it.url, token=TOKEN).publish(random_task(backbone).to_bytes())
        yield it


def test_an_upload_over_the_limit_gets_413_with_or_without_a_length(http, client):
    large = wav(tone(440, 200))
    for path in PATHS:
        for body in [{"content": large}, {"content": iter([large])}, {"files": {"file": large}}]:
            assert http.post(path, **body).status_code == 413
    with pytest.raises(TooLarge, match="1 MB"):
        client.classify(large, "random")
    assert client.classify(CLIP, "random").status == "ok"


def test_a_full_queue_gets_429_until_a_caller_leaves(server, http):
    with closing(HTTPConnection("127.0.0.1", httpx.URL(server.url).port)) as stalled:
        stalled.request("POST", "/classify?task=random", CLIP[:9], {"Content-Length": len(CLIP)})
        wait_until(lambda: "auricle_queue_depth 1" in http.get("/metrics").text)
        response = http.post("/classify?task=random", content=CLIP)
        assert (response.status_code, response.json()["error"]["code"]) == (429, "busy")
        assert response.headers["Retry-After"] == "1"
        assert {http.post(path, content=CLIP).status_code for path in PATHS} == {429}
        with pytest.raises(Busy):
            next(Client(server.url, retries=0).stream([], "random", sample_rate=16_000))
        assert http.get("/readyz").is_success and http.get("/tasks").is_success
    wait_until(lambda: http.post("/classify?task=random", content=CLIP).is_success)
    assert "Traceback" not in server.log


def test_a_stalled_upload_is_given_up(monkeypatch):
    async def read():
        request = Request({"type": "http", "headers": []}, asyncio.Event().wait)
        async with uploads.upload(request, 100):
            pass

    monkeypatch.setattr(uploads, "IDLE_S", 0.01)
    with pytest.raises(TooSlow):
        asyncio.run(read())

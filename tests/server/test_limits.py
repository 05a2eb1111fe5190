import asyncio
import errno

import pytest
from starlette.requests import Request

from auricle.client.client import Client
from auricle.errors import TooLarge, TooSlow, Unavailable
from auricle_server.request import uploads
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server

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


def test_a_stalled_upload_is_given_up(monkeypatch):
    async def read():
        request = Request({"type": "http", "headers": []}, asyncio.Event().wait)
        async with uploads.upload(request, 100):
            pass

    monkeypatch.setattr(uploads, "IDLE_S", 0.01)
    with pytest.raises(TooSlow):
        asyncio.run(read())


@pytest.mark.parametrize(
    ("number", "advice"), [(errno.EMFILE, "too many files open"), (errno.ENOSPC, "free some space")]
)
def test_an_upload_that_cannot_be_kept_is_told_the_cause(number, advice):
    with pytest.raises(Unavailable, match=advice), uploads.spooling():
        raise OSError(number, "")

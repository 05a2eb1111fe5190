"""What the server keeps for a console: how much, for how long, and for whom."""

import json
from contextlib import ExitStack, contextmanager
from itertools import count

import numpy as np
import pytest
from fastapi import WebSocketDisconnect
from fastapi.testclient import TestClient

from auricle.api.replies import Grant
from auricle.engine.turns import Turns
from auricle.store.store import Store
from auricle.viewer.tiles import unpack_sound
from auricle_server.app import create_app
from auricle_server.auth import Gate
from auricle_server.console import session, spool
from auricle_server.service import Service
from auricle_server.settings import Settings
from tests.audio.encode import encode
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN

CLIP, MB = wav(tone(440)), 2**20
NAMES = (f"key{n}" for n in count())


@pytest.fixture(scope="module")
def app(backbone, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    for task in "acme.a", "zeta.a":
        file = random_task(backbone, task)
        store.publish(task, file.to_bytes(), file.manifest)
    settings = Settings(backbone=[str(backbone.folder)], log_requests=False, max_upload_mb=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gc.freeze", lambda: None)
        service = Service(settings, store)
        service.runtime.result()
    app = create_app(service, Gate(store.keys, TOKEN, require_keys=True))
    with TestClient(app, "http://localhost", headers={"Authorization": f"Bearer {TOKEN}"}) as http:
        yield http


def new_key(app, scope="classify", name=None):
    grant = Grant(name=name or next(NAMES), namespace="acme", scopes=[scope])
    return app.post("/keys", json=grant.model_dump()).json()["key"]


class Console:
    def __init__(self, socket, key):
        self.socket, self.key, self._ids = socket, key, count(1)

    def ask(self, job, **fields):
        """The result, the bytes, or the error's code."""
        self.socket.send_json({"id": next(self._ids), "key": self.key, "job": job} | fields)
        return self.reply()

    def reply(self):
        while (message := self.socket.receive()).get("text"):
            if "progress" not in (reply := json.loads(message["text"])):
                return reply["error"]["code"] if "error" in reply else reply.get("result")
        return message["bytes"][4:]


@contextmanager
def announced(app, key, size):
    with app.websocket_connect("ws://localhost/console/recording") as socket:
        console = Console(socket, key)
        socket.send_json({"key": key, "size": size})
        console.refusal = console.reply()
        yield console


@contextmanager
def uploaded(app, key, data=CLIP):
    with announced(app, key, len(data)) as console:
        console.socket.send_bytes(data)
        assert not console.refusal and not console.reply()
        yield console


def refusal(app, key, size=1):
    with announced(app, key, size) as console:
        return console.refusal


def test_each_console_hears_only_what_it_sent(app):
    key, sounds = new_key(app), [tone(440), tone(3000)]
    with uploaded(app, key, wav(sounds[0])) as one, uploaded(app, key, wav(sounds[1])) as other:
        for console, sound in zip([one, other], sounds, strict=True):
            assert console.ask("about")["duration_s"] == 1
            heard = unpack_sound(console.ask("sound", index=0))
            assert np.abs(heard[: len(sound)] - sound).max() < 1e-3


def test_it_takes_a_key_that_may_classify_the_task_until_that_is_revoked(app):
    assert refusal(app, "") == refusal(app, "wrong…") == "unauthorized"
    assert refusal(app, new_key(app, "download")) == "forbidden"
    with uploaded(app, new_key(app, name="brief")) as console:
        assert console.ask("classify", task="acme.a", version=1)["task"] == "acme.a"
        assert console.ask("detect", task="zeta.a", version=1) == "forbidden"
        assert console.ask("about")["duration_s"] == 1
        app.delete("/keys/brief").raise_for_status()
        assert console.ask("sound", index=0) == "unauthorized"
        with pytest.raises(WebSocketDisconnect):
            console.socket.receive_json()


def test_the_bytes_are_bounded_for_a_caller_and_for_the_server(app):
    first, second, third = (new_key(app) for _ in range(3))
    assert refusal(app, first, MB + 1) == "too_large"
    with announced(app, first, MB) as one, announced(app, second, MB - 1) as other:
        assert not one.refusal and not other.refusal
        assert refusal(app, first) == refusal(app, third, 2) == "busy"
        assert not refusal(app, third, 1)
    assert not refusal(app, first, MB)
    with announced(app, first, 10) as console:
        console.socket.send_bytes(bytes(11))
        assert console.reply() == "too_large"


def test_a_caller_has_only_a_few_recordings_open(app):
    key = new_key(app)
    with ExitStack() as stack:
        for _ in range(spool.MAX_PER_CALLER):
            stack.enter_context(uploaded(app, key))
        assert refusal(app, key) == "busy"
        assert not refusal(app, new_key(app))


def test_an_idle_recording_is_deleted(app, monkeypatch):
    files, temporary = [], spool.TemporaryFile
    monkeypatch.setattr(spool, "TemporaryFile", lambda: files.append(temporary()) or files[-1])
    monkeypatch.setattr(session, "EXPIRY_S", 0.2)
    with uploaded(app, new_key(app)) as console:
        with pytest.raises(WebSocketDisconnect):
            console.socket.receive_json()
        assert [file.closed for file in files] == [True]


def test_an_upload_that_stalls_gives_up_its_room(app, monkeypatch):
    monkeypatch.setattr("auricle_server.request.uploads.IDLE_S", 0.1)
    with announced(app, key := new_key(app), MB) as console:
        assert console.reply() == "too_slow"
        assert not refusal(app, key, MB)


def test_drawing_a_long_recording_waits_its_turn_to_decode(app, monkeypatch):
    turns, take = [], Turns.take
    monkeypatch.setattr(Turns, "take", lambda self: turns.append(take(self)))
    for seconds, waits in (5, False), (600, True):
        silence = encode(np.zeros(8000 * seconds), "flac", "flac", 8000)
        with uploaded(app, new_key(app), silence) as console:
            assert console.ask("about")["duration_s"] == pytest.approx(seconds)
        assert bool(turns) == waits


def test_a_bad_job_is_refused_and_a_bad_message_ends_the_session(app):
    with uploaded(app, new_key(app)) as console:
        assert console.ask("tile", level=0, index=0) == "bad_request"
        console.ask("about")
        assert console.ask("tile", level=0, index=10**6) == "not_found"
        assert console.ask("detect", task="acme.a", version=7) == "not_found"
        assert console.ask("tile", level=99, index=0) == "bad_request"
        with pytest.raises(WebSocketDisconnect):
            console.socket.receive_json()
    with uploaded(app, new_key(app), b"text") as console:
        assert console.ask("about") == "bad_audio"

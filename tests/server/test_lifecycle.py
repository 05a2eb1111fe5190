import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from auricle.client.client import Client
from auricle.errors import StoreError, Unauthorized
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, auricle, free_port, wait_until

CLIP = wav(tone(440))
SIGNALS = pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda s: s.name)


def get(port, path):
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=60)
    except httpx.TransportError:
        return None


@pytest.fixture
def warming(backbone, tmp_path):
    """A server whose warm-up waits on a pipe, in place of its store's marker."""
    os.mkfifo(tmp_path / "store.json")
    port = free_port()
    with Server(tmp_path, "--backbone", backbone.folder, "--port", port, wait=False) as server:
        wait_until(lambda: get(port, "/healthz"))
        yield server, port


def test_a_warming_server_is_alive_but_not_ready_and_holds_requests(warming):
    server, port = warming
    assert (get(port, "/healthz").status_code, get(port, "/readyz").status_code) == (200, 503)
    with ThreadPoolExecutor() as threads:
        early = threads.submit(get, port, "/tasks")
        (server.store / "store.json").write_text('{"format": 1}')
        assert early.result().json() == {"tasks": [], "next": None}
    assert get(port, "/readyz").json()["status"] == "ready"


@SIGNALS
def test_a_signal_stops_a_warming_server(warming, stop):
    server, _ = warming
    server.process.send_signal(stop)
    assert server.process.wait(30) == -stop
    assert "Traceback" not in server.log


@SIGNALS
def test_a_signal_lets_a_request_in_flight_finish(backbone, tmp_path, stop):
    with Server(tmp_path, "--backbone", backbone.folder) as server:
        Client(server.url, token=TOKEN).publish(random_task(backbone).to_bytes())
        port = httpx.URL(server.url).port
        with closing(HTTPConnection("127.0.0.1", port)) as slow:
            slow.request("POST", "/classify?task=random", CLIP[:9], {"Content-Length": len(CLIP)})
            wait_until(lambda: "auricle_uploads 1" in get(port, "/metrics").text)
            server.process.send_signal(stop)
            wait_until(lambda: get(port, "/healthz") is None)
            slow.send(CLIP[9:])
            assert slow.getresponse().status == 200
        assert server.process.wait(30) == -stop
        assert "Traceback" not in server.log


def test_a_killed_server_comes_back_with_its_token_and_its_sound_tasks(backbone, tmp_path):
    config = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    store, token_file = tmp_path / "store", tmp_path / "config/auricle/admin-token"
    with Server(store, "--backbone", backbone.folder, token=None, env=config) as server:
        token = token_file.read_text().strip()
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        assert str(token_file) in server.log and token not in server.log
        with pytest.raises(Unauthorized):
            Client(server.url).delete("random")
        client = Client(server.url, token=token)
        client.publish(random_task(backbone).to_bytes())
        damaged = client.publish(random_task(backbone, "damaged").to_bytes())
        before = client.classify(CLIP, "random")
    next(store.glob(f"files/damaged/{damaged.digest}.*")).write_bytes(b"")
    with Server(store, "--backbone", backbone.folder, token=None, env=config) as server:
        client = Client(server.url)
        assert client.classify(CLIP, "random") == before
        assert [bool(task.error) for task in client.tasks()] == [True, False]
        with pytest.raises(StoreError, match="damaged"):
            client.classify(CLIP, "damaged")
        assert auricle("tasks", "delete", "damaged", "--url", server.url, **config).returncode == 0
    assert token_file.read_text().strip() == token


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--port", "Cannot listen"),
        ("--backbone", "not a timm ViT"),
        ("--store", "Not a directory"),
        ("--device", "not a device"),
    ],
)
def test_a_server_that_cannot_start_exits_with_the_cause(backbone, tmp_path, flag, cause):
    (tmp_path / "file").touch()
    good = "--port", 0, "--store", tmp_path / "store", "--backbone", backbone.folder
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bad = {"--port": taken.getsockname()[1], "--store": tmp_path / "file"}.get(flag, tmp_path)
        done = auricle("serve", *good, flag, bad)
    assert done.returncode == 1
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_a_cpu_server_never_imports_torch(backbone, tmp_path):
    flags = "--backbone", backbone.folder, "--device", "cpu"
    with Server(tmp_path, *flags, env={"PYTHONPROFILEIMPORTTIME": "1"}) as server:
        client = Client(server.url, token=TOKEN)
        client.classify(CLIP, client.publish(random_task(backbone).to_bytes()).task)
        imported = {line.split("|")[-1].strip() for line in server.log.splitlines()}
    assert "fastapi" in imported and "torch" not in imported

"""A server in this process, whose passes the tests can hold up and whose costs they set."""

import json
import os
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from auricle.audio.floor import HOPS
from auricle.store.store import Store
from auricle_server.app import create_app, listen, uvicorn_config
from auricle_server.auth import Gate
from auricle_server.request import peer, streams, uploads
from auricle_server.service import Service
from auricle_server.settings import Settings
from tests.makers import noise, random_task, scene, tone, wav
from tests.servers import TOKEN, wait_until

CLIP = wav(tone(440))
SECOND = CLIP[44:]
QUEUE = 4


@pytest.fixture(scope="module")
def server(backbone, tmp_path_factory):
    store, file = Store(tmp_path_factory.mktemp("store")), random_task(backbone, "t")
    store.publish("t", file.to_bytes(), file.manifest)
    settings = Settings(backbone=[str(backbone.folder)], queue=QUEUE, log_requests=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gc.freeze", lambda: None)
        engine = (service := Service(settings, store)).runtime.result().engine
    running = uvicorn.Server(uvicorn_config(create_app(service, Gate(store.keys, TOKEN, False))))
    listener = listen("127.0.0.1", 0)
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    (thread := threading.Thread(target=running.run, args=([listener],))).start()
    yield SimpleNamespace(url=f"http://{address}", address=address, engine=engine)
    running.should_exit = running.force_exit = True
    thread.join()


@pytest.fixture
def metric(http):
    def read(name):
        families = text_string_to_metric_families(http.get("/metrics").text)
        return next(x.samples[0].value for x in families if x.name == f"auricle_{name}")

    yield read
    wait_until(lambda: read("streams") == read("queue_depth") == 0)


@pytest.fixture
def costs(server, monkeypatch):
    """Sets the share of the device that a stream takes."""
    return lambda share: monkeypatch.setattr(server.engine, "row_s", lambda *_, **__: share / HOPS)


@pytest.fixture
def open_stream(server, metric):
    url = f"ws://{server.address}/stream?task=t&sample_rate=16000"
    with ExitStack() as stack:
        yield lambda: stack.enter_context(connect(url, proxy=None, close_timeout=0))


@contextmanager
def held_passes(server):
    """Gives an event that is set once a pass is being held."""
    entered, release = threading.Event(), threading.Event()
    run = (runner := server.engine.runner(server.engine.backbones.first.digest)).run

    def held(*arguments, **options):
        entered.set()
        assert release.wait(60)
        return run(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "run", held)
        try:
            yield entered
        finally:
            release.set()


def receive(stream, **wanted):
    while not wanted.items() <= (message := json.loads(stream.recv(60))).items():
        pass
    return message


def stall(server):
    connection = HTTPConnection(server.address, timeout=60)
    connection.request("POST", "/classify?task=t", CLIP[:9], {"Content-Length": len(CLIP)})
    return closing(connection)


def classify(http):
    return http.post("/classify?task=t", content=CLIP)


def test_idle_streams_and_stalled_uploads_hold_no_place(server, http, metric, open_stream, costs):
    costs(0.5)
    with ExitStack() as stack:
        for _ in range(2 * QUEUE):
            open_stream()
            stack.enter_context(stall(server))
        wait_until(lambda: metric("uploads") == metric("streams") == 2 * QUEUE)
        assert metric("queue_depth") == metric("stream_load_ratio") == 0
        assert classify(http).status_code == 200
        (live := open_stream()).send(SECOND)
        assert receive(live, type="window")["predictions"]


def test_past_the_limit_the_upload_that_has_paused_longest_is_given_up(
    server, http, metric, monkeypatch
):
    monkeypatch.setattr(uploads, "MAX_WAITING", 2)
    wait_until(lambda: not metric("uploads"))
    with stall(server) as first:
        wait_until(lambda: metric("uploads"))
        with stall(server) as second:
            wait_until(lambda: metric("uploads") == 2)
            assert classify(http).status_code == 200
            assert first.getresponse().status == 408
            second.send(CLIP[9:])
            assert second.getresponse().status == 200


def test_a_full_queue_gets_429_before_the_upload_until_its_work_is_done(server, http, metric):
    with ExitStack() as stack:
        with held_passes(server):
            waiting = [stack.enter_context(stall(server)) for _ in range(QUEUE)]
            wait_until(lambda: metric("uploads") == QUEUE)
            for connection in waiting[:-1]:
                connection.send(CLIP[9:])
            wait_until(lambda: metric("queue_depth") == QUEUE - 1)  # one task's share
            waiting[-1].send(CLIP[9:])
            assert waiting.pop().getresponse().status == 429
            assert stack.enter_context(stall(server)).getresponse().status == 429
            for path in "/classify/many?task=t", "/detect?task=t", "/hf/t":
                response = http.post(path, content=CLIP)
                assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
            assert classify(http).json()["error"]["code"] == "busy"
            assert http.get("/readyz").is_success and http.get("/tasks").is_success
        assert {connection.getresponse().status for connection in waiting} == {200}
    assert classify(http).status_code == 200


def test_empty_messages_do_not_keep_a_stream_open(open_stream, monkeypatch):
    monkeypatch.setattr(peer, "IDLE_S", 0.3)
    stream, deadline = open_stream(), time.monotonic() + 30
    with pytest.raises(ConnectionClosed):
        while time.monotonic() < deadline:
            stream.send(b"")
            time.sleep(0.02)
    assert receive(stream, type="error")["error"]["code"] == "too_slow"


def test_streams_are_admitted_by_their_work(http, metric, open_stream, costs, monkeypatch):
    costs(0.35)
    monkeypatch.setattr(streams, "_MEMORY_S", 1e6)
    *admitted, extra = (open_stream() for _ in range(3))
    for stream in admitted:
        stream.send(SECOND)
        receive(stream, type="window")
    assert metric("stream_load_ratio") == pytest.approx(0.7 / streams.CAPACITY, rel=0.01)
    extra.send(SECOND)
    assert "no room" in receive(extra, type="error")["error"]["message"]
    with pytest.raises(InvalidStatus) as refusal:
        open_stream()
    assert refusal.value.response.status_code == 429 and classify(http).status_code == 200
    monkeypatch.setattr(streams, "_MEMORY_S", 0.01)
    wait_until(lambda: metric("stream_load_ratio") < 0.01)  # they have sent nothing more
    (later := open_stream()).send(SECOND)
    receive(later, type="window")


def test_a_stream_that_holds_only_its_floor_runs_no_model_and_gives_back_its_share(
    server, metric, open_stream, costs, monkeypatch
):
    costs(0.5)
    monkeypatch.setattr(streams, "_MEMORY_S", 0.01)
    audio, stream = wav(scene(20, (700, 19.5, 20)))[44:], open_stream()
    stream.send(audio[: 4 * len(SECOND)])
    receive(stream, end_s=4)
    before = server.engine.scheduler.passes.copy()
    stream.send(audio[4 * len(SECOND) : -len(SECOND)])
    window = receive(stream, end_s=19)
    assert window["level_dbfs"] and not window["predictions"]
    assert server.engine.scheduler.passes == before
    wait_until(lambda: metric("stream_load_ratio") < 0.1)
    stream.send(audio[-len(SECOND) :])
    assert receive(stream, end_s=20)["predictions"]


def test_a_stream_is_told_when_it_is_late_and_when_it_has_caught_up(
    server, metric, open_stream, costs
):
    costs(0.1)
    stream = open_stream()
    with held_passes(server):
        stream.send(SECOND)
        warning = receive(stream, type="warning")
        assert (warning["code"], warning["task"], warning["version"]) == ("late", "t", 1)
        assert metric("stream_lag_seconds") >= warning["lag_s"] - 0.01 >= streams.LATE_S - 0.01
    receive(stream, type="window")
    assert receive(stream, type="warning", code="caught_up")["lag_s"] <= 0.25
    assert metric("stream_lag_seconds") == 0


def test_no_stream_is_admitted_while_most_are_late(server, open_stream, costs):
    costs(0.01)
    with held_passes(server):
        late = [open_stream() for _ in range(2)]
        for stream in late:
            stream.send(SECOND)
        for stream in late:
            receive(stream, code="late")
        with pytest.raises(InvalidStatus) as refusal:
            open_stream()
    assert b"is behind" in refusal.value.response.body


def test_the_windows_of_several_streams_share_a_pass(server, open_stream, costs):
    costs(0.01)
    scheduler, most = server.engine.scheduler, server.engine.device.max_batch
    count, before = server.engine.device.lanes + most, scheduler.passes.get(most, 0)
    with held_passes(server):
        opened = [open_stream() for _ in range(count)]
        for stream in opened:
            stream.send(SECOND)
        wait_until(lambda: scheduler.waiting == most)
    assert len({str(receive(stream, type="window")) for stream in opened}) == 1
    assert scheduler.passes[most] > before


def test_a_batch_of_64_files_takes_one_descriptor(server):
    clips = [("file", (f"{n}.wav", wav(noise(3, seed=n % 2)))) for n in range(64)]
    request = httpx.Request("POST", f"{server.url}/classify/many?task=t", files=clips)
    with closing(HTTPConnection(server.address, timeout=60)) as connection:
        with held_passes(server) as entered:
            before = len(os.listdir("/dev/fd"))
            connection.request(
                "POST", request.url.raw_path.decode(), request.read(), request.headers
            )
            assert entered.wait(60)
            assert len(os.listdir("/dev/fd")) - before <= 3  # with the connection's two ends
        results = json.load(connection.getresponse())["results"]
    assert [x["file"] for x in results] == [f"{n}.wav" for n in range(64)]
    assert results[0]["result"] == results[62]["result"] != results[63]["result"]

import asyncio
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest
from websockets.sync.client import connect

from auricle.client.client import Client
from auricle.errors import BadSetting, NotFound, Unauthorized, Unavailable
from auricle_server.console.spool import MAX_PER_CALLER
from tests.audio.encode import encode
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, wait_until

pytest.importorskip("ray.serve", reason="Ray is in the extra `ray`")

from auricle_server.ray import Replica, replica_settings
from tests.fleets import Fleet, load

CLIP = wav(tone(440))
# As shipped, but quick to add a replica, and only one.
SCALING = {"min_replicas": 2, "max_replicas": 3, "target_ongoing_requests": 4}
SCALING |= {"upscale_delay_s": 0, "look_back_period_s": 2, "metrics_interval_s": 0.5}


@pytest.fixture(scope="module")
def fleet(seaweed, backbone):
    store = seaweed.new_store()
    with Fleet(store, backbone.folder, seaweed.env, autoscaling_config=SCALING) as running:
        wait_until(lambda: len(running.replicas) == 2)
        yield running


@pytest.fixture
def admin(fleet):
    with Client(fleet.url, token=TOKEN, timeout_s=120, retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def hour():
    return encode(np.tile(tone(100, rate=1000, hiss=0), 3600), "flac", "flac", 1000)


def publish(fleet, admin, backbone, task):
    admin.publish(random_task(backbone, task).to_bytes())
    for url in fleet.replicas.values():
        wait_until(lambda url=url: task in tasks(url))


def tasks(url):
    with Client(url, token=TOKEN) as client:
        return [task.task for task in client.tasks()]


def total(url, series):
    text = httpx.get(f"{url}/metrics", trust_env=False, verify=False, timeout=60).text
    return sum(float(value) for value in re.findall(rf"(?m)^{series}\S* (\S+)$", text))


def answered(url, task, version):
    return total(url, rf'auricle_task_requests_total\S*task="{task}",version="{version}"')


def test_a_client_gets_what_one_server_gives(fleet, admin, server, backbone):
    publish(fleet, admin, backbone, "fleet.same")
    alone = Client(server.url, token=TOKEN)
    alone.publish(admin.download("fleet.same"))
    assert admin.classify(CLIP, "fleet.same") == alone.classify(CLIP, "fleet.same")
    pcm = [(tone(440, 3) * 32767).astype("<i2").tobytes()]
    streams = [  # a busy machine adds warnings that the stream is late
        [x for x in c.stream(pcm, "fleet.same", sample_rate=16_000) if x.type != "warning"]
        for c in (admin, alone)
    ]
    assert streams[0] and streams[0] == streams[1]
    with pytest.raises(NotFound, match="no task"):
        admin.classify(CLIP, "absent")
    with pytest.raises(NotFound, match="no task"):
        list(admin.stream(pcm, "absent", sample_rate=16_000))
    with pytest.raises(Unauthorized):
        Client(fleet.url, token="wrong").delete("fleet.same")


def test_a_console_keeps_its_replica_and_frees_its_room(fleet):
    for _ in range(2 * MAX_PER_CALLER + 1):  # more than both replicas hold at once
        with connect(f"ws{fleet.url.removeprefix('http')}/console/recording", proxy=None) as socket:
            for message in json.dumps({"size": len(CLIP)}), CLIP:
                socket.send(message)
                assert json.loads(socket.recv(60)) == {"id": 0}
            socket.send(json.dumps({"id": 1, "job": "about"}))
            reply = next(x for x in map(json.loads, socket) if "progress" not in x)
            assert reply["result"]["duration_s"] == 1
    script = f"{fleet.url}/static-offline-docs/swagger-ui-bundle.js"
    assert httpx.get(script, trust_env=False, timeout=60).is_success


def test_replicas_on_one_node_each_have_a_port(fleet):
    assert len(set(fleet.replicas.values())) == 2
    for url in fleet.replicas.values():
        assert total(url, "auricle_ready") == 1


def test_the_proxy_hides_no_name_from_the_server(fleet):
    for host, status in ("auricle-serve-svc:8000", 200), ("site.invalid", 403):
        reply = httpx.get(f"{fleet.url}/tasks", headers={"Host": host}, trust_env=False)
        assert reply.status_code == status


def test_under_load_a_swap_reaches_both_replicas(fleet, admin, backbone):
    publish(fleet, admin, backbone, "swapped")
    with load(fleet, CLIP, "swapped", retries=0):
        wait_until(lambda: all(answered(url, "swapped", 1) for url in fleet.replicas.values()))
        admin.publish(random_task(backbone, "swapped", seed=1).to_bytes())
        wait_until(lambda: all(answered(url, "swapped", 2) for url in fleet.replicas.values()))


def test_a_killed_replica_loses_no_request_and_comes_back(fleet, admin, backbone, hour):
    publish(fleet, admin, backbone, "killed")
    before = fleet.replicas
    with ThreadPoolExecutor(1) as thread:
        cut_off = thread.submit(admin.classify, hour, "killed")
        (busy,) = wait_until(
            lambda: [pid for pid, url in before.items() if total(url, "auricle_queue_depth")]
        )
        with load(fleet, CLIP, "killed", retries=4) as versions:
            wait_until(lambda: len(versions) > 4)
            os.kill(busy, signal.SIGKILL)
            assert isinstance(cut_off.exception(), Unavailable)  # the error to retry on
            new = wait_until(lambda: fleet.replicas.keys() - before.keys(), 180).pop()
            wait_until(lambda: answered(fleet.replicas[new], "killed", 1))


def test_a_backlog_adds_a_replica_and_goes_when_its_clients_leave(fleet, admin, backbone, hour):
    publish(fleet, admin, backbone, "long")
    with ExitStack() as stack:
        for _ in range(16):
            leaving = HTTPConnection("127.0.0.1", httpx.URL(fleet.url).port)
            stack.enter_context(closing(leaving)).request("POST", "/classify?task=long", hour)
        wait_until(lambda: "from 2 to 3 replicas" in fleet.log)
    urls = fleet.replicas.values()
    left = r'auricle_requests_total\{route="classify",status="499"'
    wait_until(lambda: sum(total(url, left) for url in urls) == 16)

    def passes():
        return sum(total(url, "auricle_batch_size_count") for url in urls)

    wait_until(lambda: passes() == passes())
    assert passes() < 16 * 3600


def test_a_replica_reads_the_servers_variables_and_makes_up_no_store_or_token(monkeypatch):
    for name, value in [("AURICLE_STORE", "s3://bucket"), ("AURICLE_ADMIN_TOKEN", "hunter2")]:
        with pytest.raises(BadSetting, match=name):
            replica_settings()
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AURICLE_REQUIRE_KEYS", "true")
    monkeypatch.setenv("AURICLE_CACHE_MB", "64")
    settings = replica_settings()
    assert (settings.store, settings.require_keys, settings.cache_mb) == ("s3://bucket", True, 64)
    for queue in "many", "0":
        monkeypatch.setenv("AURICLE_QUEUE", queue)
        with pytest.raises(BadSetting, match="queue") as caught:
            replica_settings()
        assert "hunter2" not in str(caught.value)


def test_a_replica_is_never_open_unless_asked(monkeypatch, tmp_path):
    monkeypatch.setenv("AURICLE_STORE", str(tmp_path))
    monkeypatch.setenv("AURICLE_ADMIN_TOKEN", TOKEN)
    with pytest.raises(BadSetting, match="AURICLE_REQUIRE_KEYS"):
        asyncio.run(Replica().__serve_build_asgi_app__())

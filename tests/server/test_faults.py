import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest

from auricle.api.replies import RolloutPlan
from auricle.client.client import Client
from auricle.errors import StoreError, Unauthorized, Unavailable
from auricle.store.store import Store
from tests.audio.encode import encode
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, wait_until

CLIP = wav(tone(440))


def test_a_full_disk_fails_the_publish_and_nothing_else(server, client, backbone):
    first, second = (random_task(backbone, "faults.full", seed).to_bytes() for seed in (7, 8))
    client.publish(first)
    room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (len(second) // 2, room[1]))
    try:
        with pytest.raises(StoreError, match="Check its space"):
            client.publish(second)
        with pytest.raises(Unavailable, match="temporary folder"):
            client.classify(wav(tone(440, 150)), "faults.full")
        assert client.classify(CLIP, "faults.full").version == 1
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
    assert not list(server.store.glob(".draft*"))
    assert client.publish(second).version == 2


def test_a_corrupt_file_takes_out_only_its_version_and_is_reported(server, client, backbone):
    task, store = "faults.corrupt", Store(server.store)
    good, bad = (random_task(backbone, task, seed) for seed in (1, 2))
    client.publish(good.to_bytes())
    digest = store.publish(task, bad.to_bytes(), bad.manifest, live=False)[0].digest
    next(server.store.glob(f"files/{task}/{digest}*")).write_bytes(bad.to_bytes()[:-1] + b"!")
    for call in [
        lambda: client.classify(CLIP, task, version=2),
        lambda: client.make_live(task, 2),
        lambda: client.start_rollout(task, 2, "canary", 1),
    ]:
        with pytest.raises(StoreError, match="damaged"):
            call()
    wait_until(lambda: digest in server.log)
    store.start_rollout(task, RolloutPlan(version=2, mode="canary", share=1))
    assert client.classify(CLIP, task).version == 1
    client.publish(bad.to_bytes(), live=False)
    assert client.classify(CLIP, task).version == 2


def test_two_servers_on_one_folder_agree(backbone, tmp_path):
    files = [random_task(backbone, "t", seed, kind="linear").to_bytes() for seed in range(12)]
    flags = tmp_path, "--backbone", backbone.folder
    with Server(*flags) as one, Server(*flags) as two, ThreadPoolExecutor(12) as threads:
        a, b = clients = [Client(server.url, token=TOKEN) for server in (one, two)]
        replies = threads.map(lambda n: clients[n % 2].publish(files[n]), range(12))
        assert sorted(reply.version for reply in replies) == list(range(1, 13))
        a.start_rollout("t", 5, "canary", 1)
        assert b.classify(CLIP, "t") == a.classify(CLIP, "t", version=5)
        holder = Client(two.url, token=a.add_key("shared", "", ["classify"]).key)
        assert holder.classify(CLIP, "t").version == 5
        a.revoke_key("shared")
        with pytest.raises(Unauthorized):
            holder.classify(CLIP, "t")


def test_work_for_a_client_that_left_is_dropped(server, http, client, backbone):
    def metrics():
        return http.get("/metrics").text

    client.publish(random_task(backbone, "faults.left").to_bytes())
    long = encode(np.tile(tone(100, rate=1000, hiss=0), 3600), "flac", "flac", 1000)
    with closing(HTTPConnection("127.0.0.1", httpx.URL(server.url).port)) as leaving:
        leaving.request("POST", "/classify?task=faults.left", long)
        wait_until(lambda: "auricle_queue_depth 1" in metrics())
        for _ in range(10):  # nor does the long file keep these waiting
            client.classify(CLIP, "faults.left")
        assert "auricle_queue_depth 1" in metrics()
    wait_until(lambda: 'route="classify",status="499"' in metrics())
    assert "auricle_queue_depth 0" in metrics()


@pytest.mark.parametrize(
    ("path", "length", "status"),
    [
        ("/classify?task=absent", 10**9, 404),
        ("/classify?task=faults.early", 10**10, 413),
        ("/tasks", 10**8, 401),
    ],
)
def test_a_refusal_does_not_wait_for_the_body(server, client, backbone, path, length, status):
    client.publish(random_task(backbone, "faults.early").to_bytes())
    with closing(HTTPConnection("127.0.0.1", httpx.URL(server.url).port, timeout=20)) as sender:
        sender.request("POST", path, headers={"Content-Length": length})
        assert sender.getresponse().status == status

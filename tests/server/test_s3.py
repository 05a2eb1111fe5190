"""Two real servers on one bucket."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import pytest

from auricle.client.client import Client
from auricle.errors import NotFound, Unauthorized, Unavailable
from tests.makers import random_task, tone, wav
from tests.servers import ADMIN, TOKEN, Server, auricle, wait_until

CLIP = wav(tone(440))
Caller = partial(Client, retries=0)  # so that no failure is hidden


@pytest.fixture(scope="module")
def servers(seaweed, backbone):
    flags = seaweed.new_store(), "--backbone", backbone.folder
    with Server(*flags, env=seaweed.env) as one, Server(*flags, env=seaweed.env) as two:
        yield one, two
        assert "Traceback" not in one.log + two.log


@pytest.fixture
def admins(servers):
    return [Caller(server.url, token=TOKEN) for server in servers]


def linear(backbone, task, seed):
    return random_task(backbone, task, seed, kind="linear").to_bytes()


def served(client, task):
    with suppress(NotFound, Unauthorized):
        return client.classify(CLIP, task).version


def test_fifty_racing_publishes_get_fifty_versions(admins, backbone):
    files = [linear(backbone, "race", seed) for seed in range(50)]
    with ThreadPoolExecutor(50) as threads:
        replies = list(threads.map(lambda n: admins[n % 2].publish(files[n]), range(50)))
    assert sorted(reply.version for reply in replies) == list(range(1, 51))
    assert [admins[0].download("race", reply.version) for reply in replies] == files
    wait_until(lambda: [served(admin, "race") for admin in admins] == [50, 50])


def test_a_write_holds_at_once_on_its_server_and_soon_on_the_other(admins, servers, backbone):
    a, b = admins
    a.publish(linear(backbone, "swap", 0))
    assert served(a, "swap") == 1
    wait_until(lambda: served(b, "swap") == 1)
    a.publish(linear(backbone, "swap", 1), live=False)
    b.make_live("swap", 2)  # a write never waits to hear of another
    assert served(b, "swap") == 2
    wait_until(lambda: served(a, "swap") == 2)
    assert a.classify(CLIP, "swap") == b.classify(CLIP, "swap")
    key = a.add_key("swap", "", ["classify"]).key
    near, far = (Caller(server.url, token=key) for server in servers)
    assert served(near, "swap") == 2
    wait_until(lambda: served(Caller(servers[1].url), "swap") is None)
    assert served(far, "swap") == 2
    a.revoke_key("swap")
    assert served(near, "swap") is None
    wait_until(lambda: served(far, "swap") is None)


def test_loaded_tasks_and_keys_outlast_an_outage(seaweed, admins, servers, backbone):
    a, b = admins
    good, revoked = (
        Caller(servers[1].url, token=a.add_key(name, "", ["classify"]).key) for name in "xy"
    )
    b.revoke_key("y")
    a.publish(linear(backbone, "cold", 100))
    a.publish(linear(backbone, "warm", 101))
    wait_until(lambda: served(good, "warm") == 1)
    a.publish(linear(backbone, "warm", 102))  # b is asked nothing of this version
    wait_until(lambda: {t.task: t.version for t in b.tasks()}.get("warm") == 2)

    def all_is_well():
        assert [served(good, "warm") for _ in range(20)] == [2] * 20
        assert served(a, "warm") == 2 and served(good, "made-up") is None
        assert served(revoked, "warm") is served(Caller(servers[1].url), "warm") is None
        for path in ("/readyz", "/metrics", "/v2/models/warm"):
            assert httpx.get(servers[1].url + path, headers=ADMIN, trust_env=False).is_success
        assert good.detect(CLIP, "warm").version == good.embed(CLIP, "warm").version == 2
        assert next(good.stream([bytes(32_000)], "warm", sample_rate=16_000)).version == 2

    with frozen(seaweed.gateway):
        all_is_well()
    with seaweed.stopped():
        wait_until(lambda: all_is_well() or "keys cannot be read" in servers[1].log)
        wait_until(lambda: age_s(servers[1]) > 1)
        all_is_well()
        for call in (lambda: served(b, "cold"), lambda: a.publish(linear(backbone, "warm", 103))):
            with pytest.raises(Unavailable, match="Check that S3 is up"):
                call()
    wait_until(lambda: all("keys can be read again" in server.log for server in servers))
    assert a.publish(linear(backbone, "warm", 103)).version == 3
    wait_until(lambda: served(good, "warm") == 3)
    assert served(good, "cold") == 1


def age_s(server):
    metrics = httpx.get(f"{server.url}/metrics", headers=ADMIN, trust_env=False, verify=False).text
    return float(re.findall(r"(?m)^auricle_store_age_seconds (.*)", metrics)[0])


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_server_whose_bucket_is_missing_does_not_start(s3):
    done = auricle("serve", "--port", 0, "--store", "s3://absent/store")
    assert done.returncode == 1 and "NoSuchBucket" in done.stderr and "Traceback" not in done.stderr

"""Every request goes to the test's own server on loopback. Only its headers name other hosts."""

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from auricle.client.client import Client
from auricle.errors import BadSetting
from auricle_server.settings import read_settings
from tests.makers import random_task, tone, wav
from tests.servers import ADMIN, TOKEN, Server

CLIP, TASK = wav(tone(440)), "cross.site"
OTHER = "http://site.invalid"
SERVICES = ["auricle:8000", "auricle.default.svc:8000", "auricle.default.svc.cluster.local"]


@pytest.fixture(scope="module")
def proxied(backbone, tmp_path_factory):
    """As in Compose, with a proxy's name and a page that is trusted."""
    flags = "--backbone", backbone.folder, "--allow-anonymous"
    env = {"AURICLE_ALLOWED_HOSTS": "Audio.test, localhost:3000"}
    with Server(tmp_path_factory.mktemp("store"), *flags, env=env) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def published(server, proxied, backbone):
    for each in server, proxied:
        Client(each.url, token=TOKEN).publish(random_task(backbone, TASK, kind="linear").to_bytes())


def get(server, host, path="/tasks", headers=None):
    return httpx.get(server.url + path, headers={"Host": host} | (headers or {}), trust_env=False)


def post(server, headers):
    url = f"{server.url}/classify?task={TASK}"
    return httpx.post(url, content=CLIP, headers=headers, timeout=60, trust_env=False).status_code


def test_only_addresses_and_local_names_are_served(server):
    for host in "localhost:8000", "LOCALHOST.", "app.localhost", "[::1]:80", "192.0.2.7:8000":
        assert get(server, host).status_code == 200, host
    lookalikes = "localhost.site.invalid", "127.0.0.1.site.invalid", "site.invalid@localhost"
    for host in "site.invalid:8000", *lookalikes, "localhost:x", "[::1", *SERVICES:
        for path in "/tasks", f"/tasks/{TASK}/file", "/metrics", "/":
            reply = get(server, host, path)
            assert reply.status_code == 403, (host, path)
            assert "--allowed-hosts" in reply.json()["error"]["message"]
    assert "site.invalid" in get(server, "site.invalid", "/v2/health/live").json()["error"]


def test_a_container_answers_to_its_services_names_and_to_those_given(proxied):
    for host in *SERVICES, "audio.test", "audio.test:8443":
        assert get(proxied, host).status_code == 200, host
    for host in "site.invalid", "other.audio.test":
        assert get(proxied, host).status_code == 403, host


def test_once_keys_are_on_any_name_is_served_to_their_holders(backbone, tmp_path):
    with Server(tmp_path, "--backbone", backbone.folder) as server:
        assert get(server, "audio.test", headers=ADMIN).status_code == 403
        Client(server.url, token=TOKEN).add_key("first", "", ["classify"])
        assert get(server, "audio.test", headers=ADMIN).status_code == 200
        assert get(server, "audio.test", "/readyz").status_code == 200
        assert get(server, "audio.test").status_code == 401


def test_a_star_allows_every_name_but_no_other_sites_post(backbone, tmp_path):
    flags = "--backbone", backbone.folder, "--allowed-hosts", "*", "--allowed-hosts", "page.test"
    with Server(tmp_path, *flags) as server:
        assert get(server, "site.invalid").status_code == 200
        assert [post(server, {"Origin": x}) for x in (OTHER, "https://page.test")] == [403, 404]


def test_only_the_servers_own_pages_may_post(server):
    for headers in [
        {"Origin": OTHER},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert post(server, headers) == 403, headers
    rewritten = {"Origin": "https://proxy.test", "Sec-Fetch-Site": "same-origin"}
    assert [post(server, x) for x in ({}, {"Origin": server.url}, rewritten)] == [200] * 3
    link = {"Sec-Fetch-Site": "cross-site"}
    assert get(server, "localhost", "/", link).status_code == 200


def test_a_named_page_may_post_and_stream_from_its_own_port_only(proxied):
    url = f"{proxied.url.replace('http', 'ws')}/stream?task={TASK}&sample_rate=16000"
    for origin in "http://localhost:3000", "https://audio.test":
        assert post(proxied, {"Origin": origin, "Sec-Fetch-Site": "cross-site"}) == 200
        with connect(url, origin=origin, proxy=None) as stream:
            assert stream.response.status_code == 101
    assert post(proxied, {"Origin": "http://localhost:3001"}) == 403
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, origin="http://localhost:3001", proxy=None)


@pytest.mark.parametrize("host", ["https://audio.test", "audio.test/path", "*.test", "a:b"])
def test_a_setting_that_is_not_a_name_is_refused(host):
    with pytest.raises(BadSetting, match="NAME:PORT"):
        read_settings(allowed_hosts=[host])

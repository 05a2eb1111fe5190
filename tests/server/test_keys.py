from itertools import count

import pytest

from auricle.api.replies import Grant
from auricle.client.client import Client
from auricle.errors import BadRequest, BadSetting, Forbidden, Unauthorized
from auricle.store.store import Store
from auricle_server.auth import check_exposure
from auricle_server.settings import Settings
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, auricle

CLIP = wav(tone(440))
ALL = ("classify", "download", "publish")
ROUTES = [
    ("POST", "/classify?task={}", "classify"),
    ("POST", "/classify/many?task=acme.a&task={}", "classify"),
    ("POST", "/detect?task={}", "classify"),
    ("POST", "/embed?task={}", "classify"),
    ("POST", "/hf/{}", "classify"),
    ("GET", "/tasks/{}/file", "download"),
    ("GET", "/tasks/{}/log", "publish"),
    ("POST", "/tasks?task={}", "publish"),
    ("PUT", "/tasks/{}/live", "publish"),
    ("PUT", "/tasks/{}/rollout", "publish"),
    ("DELETE", "/tasks/{}/rollout", "publish"),
    ("POST", "/tasks/{}/prune", "publish"),
    ("DELETE", "/tasks/{}", "publish"),
    ("POST", "/tasks/{}/restore", "publish"),
]
NAMES = (f"key{n}" for n in count())


@pytest.fixture(scope="module")
def server(backbone, tmp_path_factory):
    flags = "--backbone", backbone.folder, "--require-keys"
    with Server(tmp_path_factory.mktemp("store"), *flags) as server:
        for task in ["acme.a", "acme2.a", "acme", "zeta.a"]:
            Client(server.url, token=TOKEN).publish(random_task(backbone, task).to_bytes())
        with pytest.raises(Unauthorized):  # though there is no key yet
            Client(server.url).task("acme")
        yield server


def bearer(client, namespace, scopes):
    return {"Authorization": f"Bearer {client.add_key(next(NAMES), namespace, scopes).key}"}


@pytest.mark.parametrize(("method", "path", "scope"), ROUTES)
def test_a_route_takes_only_a_key_with_its_scope(http, client, method, path, scope):
    def status(headers):
        return http.request(method, path.format("acme.absent"), headers=headers).status_code

    assert status({}) == status({"Authorization": "Bearer auricle_wrong"}) == 401
    assert status(bearer(client, "acme", [other for other in ALL if other != scope])) == 403
    assert status(bearer(client, "acme", [scope])) in (404, 422)


@pytest.mark.parametrize(
    ("method", "path", "_"),
    [*ROUTES, ("GET", "/tasks/{}", None), ("GET", "/tasks/{}/labels", None)],
)
def test_a_key_cannot_tell_whether_another_namespace_has_a_task(http, client, method, path, _):
    headers = bearer(client, "acme", ALL)
    real, unreal = (
        http.request(method, path.format(t), headers=headers) for t in ("zeta.a", "zeta.b")
    )
    assert (real.status_code, real.text) == (403, unreal.text.replace("zeta.b", "zeta.a"))


@pytest.mark.parametrize(("namespace", "tasks"), [("acme", ["acme.a"]), ("", ["acme"])])
def test_a_key_lists_its_own_namespace_alone(http, client, namespace, tasks):
    page = http.get("/tasks?limit=1", headers=bearer(client, namespace, ["classify"])).json()
    assert ([task["task"] for task in page["tasks"]], page["next"]) == (tasks, None)


def test_neither_a_manifest_nor_a_form_publishes_outside_the_namespace(http, client, backbone):
    headers, file = (
        bearer(client, "acme", ALL),
        {"file": random_task(backbone, "zeta.a").to_bytes()},
    )
    for path, form in [("/tasks", {}), ("/tasks?task=acme.a", {"task": "zeta.a"})]:
        assert http.post(path, files=file, data=form, headers=headers).status_code == 403


def test_metrics_and_keys_are_beyond_a_tenants_key(http, client):
    tenant, monitor = bearer(client, "*", ALL), bearer(client, "*", ["metrics"])
    statuses = [http.get("/metrics", headers=h).status_code for h in ({}, tenant, monitor)]
    assert statuses == [401, 403, 200]
    assert http.get("/tasks", headers=monitor).status_code == 403
    for call in [("GET", "/keys"), ("POST", "/keys"), ("DELETE", "/keys/key0")]:
        assert http.request(*call, headers=tenant).status_code == 403
    assert http.get("/healthz").is_success and http.get("/readyz").is_success


def test_a_grant_that_would_leak_or_mislead_is_refused(client):
    client.revoke_key(client.add_key("used", "acme", ALL).name)
    for grant in [("m", "acme", ["metrics"]), ("admin", "acme", ALL), ("used", "acme", ALL)]:
        with pytest.raises(BadRequest):
            client.add_key(*grant)


def test_the_first_key_closes_a_server_and_revoking_it_opens_nothing(backbone, tmp_path):
    def keys(*arguments):
        return auricle("keys", *arguments, "--url", server.url, AURICLE_ADMIN_TOKEN=TOKEN).stdout

    with Server(tmp_path, "--backbone", backbone.folder) as server:
        stranger = Client(server.url, token="sent to every server")
        assert list(stranger.tasks()) == []
        secret = keys("add", "ci", "--namespace", "acme", "--scope", "publish").strip()
        holder = Client(server.url, token=secret)
        holder.publish(random_task(backbone, "acme.a").to_bytes())
        assert [entry.by for entry in holder.log("acme.a")] == ["ci"]
        with pytest.raises(Forbidden):
            holder.classify(CLIP, "acme.a")
        assert secret not in server.log + (tmp_path / "keys/00000001.json").read_text()
        assert keys("revoke", "ci") == "ci is revoked\n" and "revoked" in keys("list")
        for caller in (holder, stranger, Client(server.url)):
            with pytest.raises(Unauthorized):
                caller.task("acme.a")


def test_listening_beyond_loopback_takes_keys_or_a_flag(tmp_path):
    keys = Store(tmp_path).keys
    for host in ["0.0.0.0", "::", "", "localhost.invalid"]:
        with pytest.raises(BadSetting, match="--allow-anonymous"):
            check_exposure(Settings(host=host), keys)
    for host in ["127.0.0.1", "::1", "localhost"]:
        check_exposure(Settings(host=host), keys)
    check_exposure(Settings(host="0.0.0.0", allow_anonymous=True), keys)
    keys.add(Grant(name="first", namespace="*", scopes=["classify"]))
    check_exposure(Settings(host="0.0.0.0"), keys)


def test_the_bare_backbone_and_a_stream_need_a_key_too(server, http, client):
    def stream(token, task, chunks=()):
        return list(Client(server.url, token=token).stream(chunks, task, sample_rate=16_000))

    def revoked_on_the_way():
        yield bytes(1000)
        client.revoke_key(name)
        yield bytes(1000)

    assert http.post("/embed", content=CLIP).status_code == 401
    key = client.add_key(name := next(NAMES), "acme", ["classify"]).key
    with pytest.raises(Unauthorized):
        stream("wrong", "acme.a")
    with pytest.raises(Forbidden):
        stream(key, "zeta.a")
    with pytest.raises(Forbidden):
        stream(key, ["acme.a", "zeta.a"])
    assert stream(key, "acme.a", [CLIP[44:]])
    with pytest.raises(Unauthorized):
        stream(key, "acme.a", revoked_on_the_way())

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from auricle.client.client import Client
from auricle.task.manifest import Evidence
from tests.audio.encode import encode
from tests.makers import noise, random_task, tone, wav
from tests.servers import ADMIN, TOKEN

CLIP = wav(tone(440))
LABELS = ("собака", 'a "b"\n', "<c>")


@pytest.fixture(scope="module", autouse=True)
def task(server, backbone):
    evidence = Evidence(metrics={"accuracy": 0.75})
    with Client(server.url, token=TOKEN) as client:
        client.publish(random_task(backbone, "routes", 0, LABELS, evidence=evidence).to_bytes())


def problem(response):
    """Checks the shape of an error."""
    ((key, error),) = response.json().items()
    assert (key, list(error)) == ("error", ["code", "message"])
    return response.status_code, error["code"]


def test_a_reply_names_the_version_and_ranks_the_labels(http):
    reply = http.post("/classify?task=routes", files={"file": CLIP}).json()
    predictions = reply["predictions"]
    assert reply == {
        "task": "routes",
        "version": 1,
        "status": "ok",
        **predictions[0],
        "duration_s": 1,
        "predictions": sorted(predictions, key=lambda p: -p["score"]),
        "warnings": [],
        "segments": [{"start_s": 0, "end_s": 1, "level_dbfs": -9, "predictions": predictions}],
    }
    assert {p["label"] for p in predictions} == set(LABELS)
    assert sum(p["score"] for p in predictions) == pytest.approx(1)


def test_every_form_of_body_gets_the_same_reply(http):
    url = "/classify?task=routes"
    expected = http.post(url, files={"file": ("петух (1).mp3", CLIP, "text/plain")}).json()
    assert expected["status"] == "ok"
    assert http.post(url, content=iter([CLIP[:99], CLIP[99:]])).json() == expected
    for kind in ["audio/wav", "application/x-www-form-urlencoded", "application/json"]:
        assert http.post(url, content=CLIP, headers={"Content-Type": kind}).json() == expected


def test_an_upload_too_large_for_memory_is_classified_whole(http):
    samples = np.zeros(150 * 16_000, np.float32)
    samples[-16_000:] = tone(440)
    expected = http.post("/classify?task=routes", content=CLIP).json()["predictions"]
    for body in [{"content": wav(samples)}, {"files": {"file": wav(samples)}}]:
        reply = http.post("/classify?task=routes", **body).json()
        assert (reply["duration_s"], reply["predictions"]) == (150, expected)
        assert [s["level_dbfs"] for s in reply["segments"]] == [None] * 149 + [-9]


def test_top_k_and_channel_narrow_the_reply(client):
    stereo = wav(np.stack([noise(), tone(440)], axis=1))
    reply = client.classify(stereo, "routes", top_k=2, channel=1)
    assert reply.predictions == client.classify(CLIP, "routes").predictions[:2]


def test_digital_silence_has_no_label(client):
    reply = client.classify(wav(np.zeros(44_100), 44_100), "routes")
    assert (reply.status, reply.label, reply.score) == ("silence", None, None)


def test_a_low_rate_and_a_damaged_file_are_warned_of(client):
    (warning,) = client.classify(wav(tone(440, rate=8000), 8000), "routes").warnings
    assert "8000 Hz" in warning
    data = bytearray(encode(noise(3), "ipod", "aac"))
    data[5000:5600] = b"\xff" * 600
    damage, gap = client.classify(bytes(data), "routes").warnings
    assert "damaged" in damage and "missing or lost" in gap


def multipart(content, parameters="; boundary=x"):
    return {"content": content, "headers": {"Content-Type": f"multipart/form-data{parameters}"}}


@pytest.mark.parametrize(
    ("query", "body", "expected"),
    [
        ("", {"content": CLIP}, (422, "bad_request")),
        ("task=absent", {"content": CLIP}, (404, "not_found")),
        ("task=..%2Fx%0A%00", {"content": CLIP}, (422, "bad_request")),
        ("task=routes&version=9", {"content": CLIP}, (404, "not_found")),
        ("task=routes&top_k=0", {"content": CLIP}, (422, "bad_request")),
        ("task=routes&channel=1", {"content": CLIP}, (422, "bad_request")),
        ("task=routes", {}, (422, "bad_audio")),
        ("task=routes", {"content": b"\xff<html>"}, (422, "bad_audio")),
        ("task=routes", {"files": {"audio": CLIP}}, (422, "bad_request")),
        ("task=routes", {"files": [("file", CLIP)] * 2}, (422, "bad_request")),
        ("task=routes", multipart(CLIP), (422, "bad_request")),
        ("task=routes", multipart(CLIP, ""), (422, "bad_request")),
        ("task=routes", multipart(b"--x\r\n"), (422, "bad_request")),
    ],
)
def test_a_bad_request_gets_its_status_and_code(http, query, body, expected):
    assert problem(http.post(f"/classify?{query}", **body)) == expected


def test_an_unknown_route_or_method_has_the_same_shape(http):
    assert problem(http.get("/absent")) == (404, "not_found")
    assert problem(http.get("/classify")) == (405, "method_not_allowed")


@pytest.mark.parametrize("header", [None, b"Bearer wrong", b"Bearer \xe9", TOKEN.encode()])
def test_every_write_needs_the_token_whatever_its_body(http, header):
    headers = {"Content-Type": "application/json"} | ({"Authorization": header} if header else {})
    for call in [("POST", "/tasks"), ("PUT", "/tasks/routes/live"), ("DELETE", "/tasks/routes")]:
        response = http.request(*call, headers=headers, content=b"{")
        assert problem(response) == (401, "unauthorized")
        assert response.headers["WWW-Authenticate"] == "Bearer"


def test_a_task_is_published_rolled_back_downloaded_and_deleted(http, backbone):
    def publish(data):
        response = http.post("/tasks", files={"file": data}, data={"task": "a.life"}, headers=ADMIN)
        assert response.json()["digest"] == hashlib.sha256(data).hexdigest()
        return response.status_code, response.json()["version"]

    def classify(query=""):
        return http.post(f"/classify?task=a.life{query}", content=CLIP)

    one, two = (random_task(backbone, seed=seed).to_bytes() for seed in (1, 2))
    assert [publish(one), publish(one), publish(two)] == [(201, 1), (200, 1), (201, 2)]
    first = classify("&version=1").json()
    assert (first["task"], first["version"], classify().json()["version"]) == ("a.life", 1, 2)

    as_curl_sends = ADMIN | {"Content-Type": "application/x-www-form-urlencoded"}
    shown = http.put("/tasks/a.life/live", content='{"version": 1}', headers=as_curl_sends).json()
    assert shown == http.get("/tasks/a.life").json()
    assert (shown["version"], [v["version"] for v in shown["versions"]]) == (1, [1, 2])
    assert classify().json() == first
    assert http.get("/tasks/a.life/file").content == one
    assert http.get("/tasks/a.life/file?version=2").content == two

    assert http.delete("/tasks/a.life", headers=ADMIN).status_code == 204
    for response in [classify(), http.get("/tasks/a.life"), http.get("/tasks/a.life/file")]:
        assert problem(response) == (404, "not_found")
    assert publish(one) == (201, 3)


@pytest.mark.parametrize(
    ("body", "status"),
    [('{"version": 9}', 404), ('{"version": "1"}', 422), ("{", 422), (" " * 2**21, 413)],
    ids=["absent", "text", "broken", "huge"],
)
def test_a_bad_roll_back_is_refused(http, body, status):
    assert problem(http.put("/tasks/routes/live", content=body, headers=ADMIN))[0] == status


def test_a_bad_publish_leaves_the_old_version_live(http, client, backbone):
    before, good = client.classify(CLIP, "routes"), random_task(backbone, "routes", 1)
    unknown = {"backbone": good.manifest.backbone.model_copy(update={"digest": "0" * 64})}
    for data in [
        CLIP,
        good.to_bytes()[:-1],
        replace(good, manifest=good.manifest.model_copy(update=unknown)).to_bytes(),
        replace(good, tensors=good.tensors | {"head.bias": np.float16([0, np.nan, 0])}).to_bytes(),
    ]:
        response = http.post("/tasks", files={"file": data}, headers=ADMIN)
        assert problem(response) == (422, "bad_task_file")
    assert client.classify(CLIP, "routes") == before
    assert len(client.task("routes").versions) == 1


def test_tasks_are_listed_by_page_and_prefix(http, client, backbone):
    data = random_task(backbone).to_bytes()
    for name in "ebdac":
        client.publish(data, f"paged.{name}")
    client.delete("paged.c")
    first = http.get("/tasks?prefix=paged.&limit=2").json()
    second = http.get(f"/tasks?prefix=paged.&limit=2&after={first['next']}").json()
    assert [t["task"][-1] for t in first["tasks"] + second["tasks"]] == list("abde")
    assert second["next"] is None
    (listed,) = client.tasks("routes")
    assert (listed.labels, listed.accuracy) == (list(LABELS), 0.75)


def test_openapi_describes_every_route(http):
    paths = http.get("/openapi.json").json()["paths"]
    assert {path: set(methods) for path, methods in paths.items() if "/v2" not in path} == {
        **{path: {"post"} for path in ("/classify", "/classify/many", "/detect", "/embed")},
        "/hf/{task}": {"post"},
        "/tasks": {"get", "post"},
        "/tasks/{task}": {"get", "delete"},
        "/tasks/{task}/file": {"get"},
        "/tasks/{task}/labels": {"get"},
        "/tasks/{task}/live": {"put"},
        "/tasks/{task}/log": {"get"},
        "/tasks/{task}/rollout": {"put", "delete"},
        "/tasks/{task}/restore": {"post"},
        "/tasks/{task}/prune": {"post"},
        "/keys": {"get", "post"},
        "/keys/{name}": {"delete"},
        **{path: {"get"} for path in ("/healthz", "/readyz", "/metrics")},
    }
    assert "requestBody" in paths["/v2/models/{task}/versions/{version}/infer"]["post"]
    assert "multipart/form-data" in paths["/classify"]["post"]["requestBody"]["content"]
    assert {"security", "requestBody"} <= set(paths["/tasks/{task}/live"]["put"])
    assert {http.get(path).status_code for path in ("/docs", "/healthz", "/readyz")} == {200}


def test_tasks_are_found_by_any_part_of_their_id_and_versions_have_labels(http, client, backbone):
    for labels in "ab", "cd":
        client.publish(random_task(backbone, "plant.old-boiler-7", labels=labels).to_bytes())
    found = http.get("/tasks?contains=boiler").json()["tasks"]
    assert [each["task"] for each in found] == ["plant.old-boiler-7"]
    path = "/tasks/plant.old-boiler-7/labels"
    assert (http.get(path).json(), http.get(f"{path}?version=1").json()) == (["c", "d"], ["a", "b"])
    assert http.get(f"{path}?version=3").status_code == 404

import json
import logging
import os
import pty
import signal
from datetime import datetime
from unittest.mock import Mock

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from auricle.api.replies import RolloutPlan
from auricle.client.client import Client
from auricle.store.store import Store
from auricle_server.errors import handle_errors
from auricle_server.telemetry.logs import MAX_WAITING, LogQueue
from auricle_server.telemetry.observer import Observer
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, wait_until

CLIP = wav(tone(440))


def record(level, message, **fields):
    return logging.makeLogRecord({"levelname": level, "msg": message, "fields": fields})


def lines(server, reply):
    """A request's lines, once its last has been written."""

    def found():
        whole = map(json.loads, server.log.split("\n")[:-1])
        mine = [line for line in whole if line.get("request_id") == reply.headers["x-request-id"]]
        return mine if mine and mine[-1]["message"] == "request" else None

    return wait_until(found)


def test_a_request_has_one_line_with_its_id_and_its_stages(server, http, client, backbone):
    client.publish(random_task(backbone, "logs.a").to_bytes())
    first, second = (http.post("/classify?task=logs.a", content=CLIP) for _ in range(2))
    assert first.headers["x-request-id"] != second.headers["x-request-id"]
    (line,) = lines(server, second)
    expected = {"level": "info", "route": "classify", "status": 200, "task": "logs.a", "version": 1}
    assert expected.items() <= line.items() and line["audio_s"] == 1
    assert 0 < line["decode_ms"] + line["model_ms"] < line["ms"]
    assert datetime.fromisoformat(line["time"]).tzinfo


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (b"Root=1-6a/b_c.d:e+", True),
        (b'", "level": "error', False),
        (b"\xe9", False),
        (b"a" * 129, False),
    ],
)
def test_a_clients_id_is_kept_only_if_it_is_plain(server, http, sent, kept):
    reply = http.get("/absent", headers={"X-Request-ID": sent})
    assert (reply.headers["x-request-id"].encode() == sent) is kept
    assert [line["status"] for line in lines(server, reply)] == [404]


def test_what_a_worker_logs_has_the_requests_id(server, http, client, backbone):
    task, store = "logs.canary", Store(server.store)
    client.publish(random_task(backbone, task).to_bytes())
    second = random_task(backbone, task, 1)
    digest = store.publish(task, second.to_bytes(), second.manifest, live=False)[0].digest
    next(server.store.glob(f"files/{task}/{digest}*")).write_bytes(b"")
    store.start_rollout(task, RolloutPlan(version=2, mode="canary", share=1))
    cause, request = lines(server, http.post(f"/classify?task={task}", content=CLIP))
    assert cause["level"] == "error" and digest in cause["message"] and request["version"] == 1


def test_no_key_or_audio_is_logged_and_a_signal_loses_no_line(backbone, tmp_path):
    with Server(tmp_path, "--backbone", backbone.folder) as server:
        admin = Client(server.url, token=TOKEN)
        admin.publish(random_task(backbone).to_bytes())
        key = admin.add_key("app", "*", ["classify"]).key
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http:
            assert "spoken" in http.post("/classify?task=random", content=b"spoken words").text
            http.post(f"/classify?task={key}&key={key}", content=CLIP)
            http.delete(f"/keys/{key}")
            http.get("/healthz")
            http.get(f"/{key}")
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(30)
        log = server.log
    assert not [secret for secret in (key, TOKEN, "spoken") if secret in log]
    last = [json.loads(line) for line in log.splitlines()[-4:]]
    assert [(line["status"], line.get("error"), line.get("caller")) for line in last] == [
        (422, "bad_audio", "app"),
        (422, "bad_request", "app"),
        (403, "forbidden", "app"),
        (404, None, None),
    ]


def test_a_terminal_gets_text_that_cannot_rewrite_it():
    screen, terminal = pty.openpty()
    log = LogQueue("auto", terminal)
    log.handle(record("ERROR", "one\n\x1b[2Jtwo", status=503, task=None))
    log.flush()
    assert os.read(screen, 999).split(b" ", 1)[1] == b"error: one\\n\\x1b[2Jtwo status=503\r\n"


def test_a_reader_that_stops_costs_lines_and_holds_up_nobody():
    reader, writer = os.pipe()
    log, count = LogQueue("json", writer), 3 * MAX_WAITING
    for number in range(count):
        log.handle(record("INFO", "request", number=number))
    assert log.dropped > 0
    with open(reader) as pipe:
        numbers = [json.loads(pipe.readline())["number"] for _ in range(count - log.dropped)]
    assert numbers == sorted(set(numbers))


def test_an_exception_stays_on_one_line():
    reader, writer = os.pipe()
    log = LogQueue("json", writer)
    log.handle(
        logging.makeLogRecord({"levelname": "ERROR", "exc_info": (KeyError, KeyError("x"), None)})
    )
    with open(reader) as pipe:
        assert json.loads(pipe.readline())["traceback"] == "KeyError: 'x'"


def test_a_crash_is_a_500_with_the_requests_id_in_the_reply_and_the_log():
    reader, writer = os.pipe()
    app, log = FastAPI(), LogQueue("json", writer)
    app.get("/crash", name="crash")(lambda: 1 / 0)
    app.add_middleware(Observer, Mock(), log)
    handle_errors(app)
    reply = TestClient(app, raise_server_exceptions=False).get("/crash")
    with open(reader) as pipe:
        line = json.loads(pipe.readline())
    assert (line["level"], line["status"], line["error"]) == ("error", 500, "internal")
    assert (reply.status_code, reply.headers["x-request-id"]) == (500, line["request_id"])


def test_flags_choose_text_and_no_request_lines(backbone, tmp_path):
    flags = "--backbone", backbone.folder, "--log-format", "text", "--no-log-requests"
    with Server(tmp_path, *flags) as server:
        assert httpx.get(f"{server.url}/tasks", trust_env=False).headers["x-request-id"]
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(30)
        assert server.log.splitlines()[-1][9:].startswith("Ready at http")

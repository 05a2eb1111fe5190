import csv
import json
import socket
import time
from contextlib import suppress

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect
from websockets.uri import parse_uri

from auricle_training.data.read import read_data
from tests.makers import BEEPS, HIGH, LOW, scene, wav
from tests.servers import wait_until

AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))


@pytest.fixture(autouse=True)
def published(client, beeps):
    client.publish(beeps)


@pytest.fixture
def stream_url(server):
    return f"{server.url.replace('http', 'ws')}/stream?task=beeps&sample_rate=16000"


def test_a_csv_keeps_a_formula_as_text(http):
    response = http.post("/detect?task=beeps&format=csv", files={"file": AUDIO})
    assert [row["label"] for row in csv.DictReader(response.text.splitlines())] == [LOW, f"'{HIGH}"]
    assert response.headers["auricle-version"] == "1"


@pytest.mark.parametrize(
    ("format", "name"), [("audacity", "a.txt"), ("raven", "a.Table.1.selections.txt")]
)
def test_a_table_of_events_can_be_trained_on(http, client, tmp_path, format, name):
    (tmp_path / "a.wav").write_bytes(AUDIO)
    (tmp_path / name).write_text(
        http.post(f"/detect?task=beeps&format={format}", content=AUDIO).text
    )
    clips = [c for c in read_data(tmp_path).clips if c.labels != ("background",)]
    events = client.detect(AUDIO, "beeps").events
    assert [(c.start_s, c.end_s) for c in clips] == [(e.start_s, e.end_s) for e in events]
    assert clips[0].labels == (LOW,)


def test_many_takes_files_only_in_the_field_file_and_within_the_limit(http):
    for files, cause in [
        ([("file", AUDIO), ("other", AUDIO)], "field `file`"),
        ([("file", b"x")] * 65, "up to 64 files"),
    ]:
        response = http.post("/classify/many?task=beeps", files=files)
        assert response.status_code == 422 and cause in response.json()["error"]["message"]


def test_hugging_faces_own_client_works(server, client, tmp_path):
    (path := tmp_path / "clip.wav").write_bytes(AUDIO)
    theirs = InferenceClient(f"{server.url}/hf/beeps", token="any").audio_classification
    expected = [(p.label, p.score) for p in client.classify(AUDIO, "beeps").predictions]
    assert [(p.label, p.score) for p in theirs(AUDIO)] == expected
    as_json = theirs(path, top_k=2, function_to_apply="softmax")
    assert [(p.label, p.score) for p in as_json] == expected[:2]
    with pytest.raises(HfHubHTTPError, match="not audio"):
        theirs(b"text", top_k=1)
    with pytest.raises(HfHubHTTPError, match="Leave out function_to_apply"):
        theirs(AUDIO, function_to_apply="none")


@pytest.mark.parametrize(
    "body", [b"{", b'{"inputs": 1}', b'{"inputs": "a"}', b'{"inputs": "\xff"}']
)
def test_bad_json_gets_an_error_in_hugging_faces_shape(http, body):
    response = http.post("/hf/beeps", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422 and "not valid" in response.json()["error"]


def test_a_stream_from_another_site_or_with_no_rate_is_refused(server, stream_url):
    for url, origin, status in [
        (stream_url, "http://site.invalid", 403),
        (stream_url.partition("&")[0], server.url, 422),
    ]:
        with pytest.raises(InvalidStatus) as refusal, connect(url, origin=origin, proxy=None):
            pass
        assert refusal.value.response.status_code == status
        assert json.loads(refusal.value.response.body)["error"]["message"]


def test_text_in_a_stream_is_an_error(stream_url):
    with connect(stream_url, proxy=None) as stream:
        stream.send("AAAA")
        assert "binary" in json.loads(stream.recv(60))["error"]["message"]


def test_a_client_that_never_reads_is_held_up_and_leaves_nothing(server, http, stream_url):
    protocol = ClientProtocol(uri := parse_uri(stream_url))
    with socket.create_connection((uri.host, uri.port)) as raw:
        protocol.send_request(protocol.connect())
        raw.sendall(b"".join(protocol.data_to_send()))
        protocol.receive_data(raw.recv(4096))
        protocol.send_binary(AUDIO[44:])
        frame = b"".join(protocol.data_to_send())
        # Sends all that TCP will take. A server that queued it would make room again at once.
        raw.setblocking(False)
        sent, stop = 0, time.monotonic() + 1
        while time.monotonic() < stop:
            with suppress(BlockingIOError):
                sent += raw.send(frame[sent % len(frame) :])
        assert len(frame) < sent < 100 * 2**20
    wait_until(lambda: "auricle_streams 0" in http.get("/metrics").text)
    assert "Traceback" not in server.log

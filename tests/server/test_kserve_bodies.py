"""Bodies that no good client sends. These need no tritonclient."""

import gzip
import itertools
import json
import re

import pytest

from auricle.client.client import Client
from tests.makers import random_task
from tests.servers import TOKEN

INFER = "/v2/models/v2.bodies/infer"
RATE = {"name": "sample_rate", "datatype": "INT32", "shape": [1], "data": [16_000]}
SAMPLES = {"name": "samples", "datatype": "FP32", "shape": [1, 4], "data": [0, 0.5, -0.5, 0]}
AUDIO = {"name": "audio", "datatype": "BYTES", "shape": [1]}
GOOD = json.dumps({"inputs": [SAMPLES, RATE]}).encode()


@pytest.fixture(scope="module", autouse=True)
def published(server, backbone):
    with Client(server.url, token=TOKEN) as client:
        client.publish(random_task(backbone, "v2.bodies").to_bytes())


def refusal(reply):
    (message,) = reply.json().values()
    assert isinstance(reply.json()["error"], str)
    return f"{reply.status_code} {message}"


def test_data_is_flat_or_nested_and_the_reply_is_json_unless_asked(http):
    nested = {"inputs": [RATE, SAMPLES | {"data": [SAMPLES["data"]]}]}
    reply = http.post(INFER, content=GOOD)
    assert reply.status_code == 200 and "id" not in reply.json()
    assert reply.json() == http.post(INFER, json=nested).json()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "400 Send either"),
        ([SAMPLES], "400 Send either"),
        ([SAMPLES, RATE, RATE], "400 Send either"),
        ([SAMPLES | {"datatype": "FP64"}, RATE], "400 .* datatype FP32"),
        ([SAMPLES | {"shape": [1, 5]}, RATE], "400 .* holds 4 values"),
        ([SAMPLES | {"shape": [-1, -4]}, RATE], "400 .*shape"),
        ([SAMPLES | {"shape": [10**400]}, RATE], "400 "),
        ([SAMPLES | {"data": [0, "1", 0, 0]}, RATE], "400 .* only numbers"),
        ([SAMPLES | {"data": [0, None, [], 0]}, RATE], "400 .* only numbers"),
        ([SAMPLES | {"data": [0, 1e99, 0, 0]}, RATE], "400 .* does not fit FP32"),
        ([SAMPLES | {"shape": [65, 1], "data": [0] * 65}, RATE], "413 .* over 64 clips"),
        ([SAMPLES, RATE | {"data": [2**40]}], "400 .* does not fit INT32"),
        ([SAMPLES, RATE | {"data": [-1]}], "400 .* 1000 to 768000 Hz"),
        ([SAMPLES, RATE | {"shape": [2], "data": [8000] * 2}], "400 .* one for each clip"),
        ([AUDIO], "400 .* either `data` or"),
        ([AUDIO | {"data": ["not base64"]}], "400 .* base64"),
        ([AUDIO | {"data": [7]}], "400 .* base64"),
        ([AUDIO | {"data": [""]}], "400 .*The file is empty"),
        ([AUDIO | {"shape": [1, 2], "data": ["", ""]}], r"400 .* \[clips, 1\]"),
        ([AUDIO | {"parameters": {"binary_data_size": 9}}], "400 .* add up to 9"),
        ([AUDIO | {"parameters": {"shared_memory_region": "r"}}], "400 .*shared_memory_region"),
    ],
)
def test_bad_inputs_are_named(http, inputs, message):
    assert re.match(message, refusal(http.post(INFER, json={"inputs": inputs})))


@pytest.mark.parametrize("tail", [b"", b"\1\0", b"\5\0\0\0abcd", b"\1\0\0\0ab"])
def test_binary_files_must_fill_their_tensor_exactly(http, tail):
    head = json.dumps({"inputs": [AUDIO | {"parameters": {"binary_data_size": len(tail)}}]})
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = http.post(INFER, content=head.encode() + tail, headers=headers)
    assert "4-byte length" in refusal(reply)


@pytest.mark.parametrize(
    ("body", "headers", "message"),
    [
        (b"", {}, "400 .* must start with JSON"),
        (b"RIFF\xff", {}, "400 .*Invalid JSON"),
        (GOOD, {"Inference-Header-Content-Length": "9999"}, "400 .* must start with JSON"),
        (GOOD, {"Inference-Header-Content-Length": "many"}, "400 .* integer"),
        (GOOD[:-1] + b', "outputs": [{"name": "logits"}]}', {}, "400 There is no output 'logits'"),
        (GOOD, {"Content-Encoding": "br"}, "400 .* gzip or deflate"),
        (GOOD, {"Content-Encoding": "gzip"}, "400 .* whole gzip"),
        (gzip.compress(GOOD)[:-4], {"Content-Encoding": "gzip"}, "400 .* whole gzip"),
        (GOOD + b" " * 2**23, {}, "413 .* binary tensors"),
    ],
    ids=itertools.count(),
)
def test_bad_framing_is_named(http, body, headers, message):
    assert re.match(message, refusal(http.post(INFER, content=body, headers=headers)))


def test_only_the_protocols_paths_have_its_error_shape(http):
    assert refusal(http.get("/v2/models/v2.bodies/stats")).startswith("404")
    assert refusal(http.get(INFER)).startswith("405")
    assert refusal(http.get("/v2/models/v2.bodies/versions/new")).startswith("400")
    assert http.get("/v2x").json()["error"]["code"] == "not_found"

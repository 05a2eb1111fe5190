import base64
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from auricle.api.replies import RolloutPlan
from auricle.client.client import Client
from auricle.store.store import Store
from tests.makers import noise, random_task, scores, tone, wav
from tests.servers import TOKEN, Server

triton = pytest.importorskip("tritonclient.http", reason="tritonclient is in the extra `dev`")

LABELS = ("a", 'b "quoted"\n', "ç")
SOUNDS = np.stack([tone(440, 2.5, 22_050), noise(2.5, 22_050)])
SOUNDS = (np.rint(SOUNDS * 32767) / 32768).astype(np.float32)  # as a 16-bit WAV holds them
FILES = [wav(sound.astype(np.float64) * 32768 / 32767, 22_050) for sound in SOUNDS]
ENCODINGS = pytest.mark.parametrize("binary", [False, True], ids=["json", "binary"])


@pytest.fixture(scope="module", autouse=True)
def published(server, backbone):
    with Client(server.url, token=TOKEN) as client:
        client.publish(random_task(backbone, "v2.sounds", 1, LABELS[:2]).to_bytes())
        client.publish(random_task(backbone, "v2.sounds", 2, LABELS).to_bytes())


def connect(server):
    return triton.InferenceServerClient(server.url.removeprefix("http://"))


@pytest.fixture
def v2(server):
    with connect(server) as client:
        yield client


def tensor(name, datatype, array, binary=True):
    return triton.InferInput(name, array.shape, datatype).set_data_from_numpy(array, binary)


def files(clips, binary=True):
    clips = clips if binary else [base64.b64encode(clip) for clip in clips]
    return [tensor("audio", "BYTES", np.array(clips, object), binary)]


def samples(sounds, rates, binary=True):
    rates = np.array(rates, np.int32)
    return [
        tensor("samples", "FP32", sounds, binary),
        tensor("sample_rate", "INT32", rates, binary),
    ]


def texts(result, name):
    array = result.as_numpy(name)
    return [[x.decode() if isinstance(x, bytes) else x for x in row] for row in array]


@ENCODINGS
@pytest.mark.parametrize("form", ["files", "samples"])
def test_triton_gets_the_scores_of_classify(v2, client, form, binary):
    inputs = files(FILES, binary) if form == "files" else samples(SOUNDS, [22_050], binary)
    names = [output["name"] for output in v2.get_model_metadata("v2.sounds")["outputs"]]
    outputs = [triton.InferRequestedOutput(name, binary) for name in names]
    result = v2.infer("v2.sounds", inputs, outputs=outputs, request_id="mine")
    replies = [client.classify(file, "v2.sounds") for file in FILES]
    expected = np.array([scores(reply)[0] for reply in replies], np.float32)
    assert np.array_equal(result.as_numpy("scores"), expected)
    assert not np.array_equal(*expected)
    assert np.array_equal(result.as_numpy("score"), expected.max(1, keepdims=True))
    assert texts(result, "labels") == [list(LABELS)] * 2
    assert texts(result, "label") == [[reply.label] for reply in replies]
    assert texts(result, "status") == [[reply.status] for reply in replies]
    head = result.get_response()
    assert (head["model_name"], head["model_version"], head["id"]) == ("v2.sounds", "2", "mine")
    assert {"data" in output for output in head["outputs"]} == {not binary}


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_tritons_compression_changes_nothing(v2, algorithm):
    options = {f"{side}_compression_algorithm": algorithm for side in ("request", "response")}
    plain, packed = (v2.infer("v2.sounds", files(FILES), **given) for given in ({}, options))
    assert np.array_equal(plain.as_numpy("scores"), packed.as_numpy("scores"))


def test_each_clip_has_its_own_rate_warnings_and_silence(v2, client):
    batch = np.stack([SOUNDS[0], SOUNDS[0], np.zeros_like(SOUNDS[0])])
    result = v2.infer("v2.sounds", samples(batch, [[22_050], [8000], [22_050]]))
    assert ["8000 Hz" in text for (text,) in texts(result, "warnings")] == [False, True, False]
    assert (texts(result, "status")[2], texts(result, "label")[2]) == (["silence"], [""])
    assert not result.as_numpy("scores")[2].any()
    alone = v2.infer("v2.sounds", samples(SOUNDS[0], [22_050]))
    assert np.array_equal(alone.as_numpy("scores"), result.as_numpy("scores")[:1])


def test_a_parameter_chooses_the_channel(v2):
    stereo = wav(SOUNDS.T.astype(np.float64) * 32768 / 32767, 22_050)
    right = v2.infer("v2.sounds", files([stereo]), parameters={"channel": 1}, priority=1)
    alone = v2.infer("v2.sounds", files(FILES[1:]))
    assert np.array_equal(right.as_numpy("scores"), alone.as_numpy("scores"))


def test_a_task_that_cannot_load_is_not_ready(v2, server, backbone, whisper):
    store = Store(server.store)
    for task, under in ("v2.damaged", backbone), ("v2.no-backbone", whisper):
        file = random_task(under, task, kind="linear")
        store.publish(task, file.to_bytes(), file.manifest)
    (path,) = server.store.glob("files/v2.damaged/*")
    path.write_bytes((whole := path.read_bytes())[:-4] + bytes(4 * [255]))
    assert not v2.is_model_ready("v2.damaged") and not v2.is_model_ready("v2.no-backbone", "1")
    assert v2.get_model_metadata("v2.no-backbone")["versions"] == ["1"]
    path.write_bytes(whole)
    assert v2.is_model_ready("v2.damaged")


def test_a_sound_canary_does_not_make_a_damaged_task_ready(v2, server, client, backbone):
    store, task = Store(server.store), "v2.damaged-live"
    file = random_task(backbone, task, 71, kind="linear")
    store.publish(task, file.to_bytes(), file.manifest)
    (path,) = server.store.glob(f"files/{task}/*")
    path.write_bytes(path.read_bytes()[:-4] + bytes(4 * [255]))
    client.publish(random_task(backbone, task, 72, kind="linear").to_bytes(), live=False)
    store.start_rollout(task, RolloutPlan(version=2, mode="canary", share=0.9))
    assert v2.is_model_ready(task, "2")
    assert not any(v2.is_model_ready(task) for _ in range(5))


def test_health_and_metadata_follow_tasks_and_versions(v2):
    assert v2.is_server_live() and v2.is_server_ready()
    assert "binary_tensor_data" in v2.get_server_metadata()["extensions"]
    asked = [("v2.sounds", ""), ("v2.sounds", "1"), ("v2.sounds", "3"), ("v2.absent", "")]
    assert [v2.is_model_ready(*model) for model in asked] == [True, True, False, False]
    for version, labels in ("", 3), ("1", 2):
        model = v2.get_model_metadata("v2.sounds", version)
        assert (model["name"], model["versions"]) == ("v2.sounds", ["1", "2"])
        result = v2.infer("v2.sounds", files(FILES[:1]), version)
        assert result.as_numpy("scores").shape == (1, labels)
        for output in model["outputs"]:
            given = result.get_output(output["name"])
            assert (given["datatype"], given["shape"][1]) == (
                output["datatype"],
                output["shape"][1],
            )
        config = v2.get_model_config("v2.sounds", version)
        assert [o["dims"] for o in config["output"]] == [o["shape"][1:] for o in model["outputs"]]


def test_a_batch_has_one_version_in_a_roll_out(server, client, backbone):
    client.publish(random_task(backbone, "v2.canary", 1).to_bytes())
    client.publish(random_task(backbone, "v2.canary", 2).to_bytes(), live=False)
    client.start_rollout("v2.canary", 2, "canary", 0.5)
    clip = wav(tone(440))
    expected = {str(n): scores(client.classify(clip, "v2.canary", version=n))[0] for n in (1, 2)}

    def infer(_):
        with connect(server) as v2:
            result = v2.infer("v2.canary", files([clip] * 4))
        version = result.get_response()["model_version"]
        assert np.allclose(result.as_numpy("scores"), expected[version], atol=1e-3)
        return version

    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(infer, range(30))) == {"1", "2"}


def test_keys_and_the_upload_limit_hold(backbone, tmp_path):
    with Server(tmp_path, "--backbone", backbone.folder, "--max-upload-mb", 1) as server:
        admin, v2 = Client(server.url, token=TOKEN), connect(server)
        for task in "acme.a", "other.a":
            admin.publish(random_task(backbone, task).to_bytes())
        key = {"Authorization": f"Bearer {admin.add_key('k', 'acme', ['classify']).key}"}

        def status(call, *arguments, **options):
            with pytest.raises(triton.InferenceServerException) as caught:
                call(*arguments, **options)
            return caught.value.status()

        assert v2.is_server_ready() and v2.infer("acme.a", files(FILES), headers=key)
        assert [v2.is_model_ready("acme.a", headers=h) for h in (key, {})] == [True, False]
        for call, *rest in [v2.infer, files(FILES)], [v2.get_model_metadata], [v2.get_model_config]:
            assert status(call, "acme.a", *rest) == "401"
            assert status(call, "other.a", *rest, headers=key) == "403"
        large = samples(np.zeros(2**18 + 1, np.float32), [16_000])
        for algorithm in None, "gzip":
            options = {"headers": key, "request_compression_algorithm": algorithm}
            assert status(v2.infer, "acme.a", large, **options) == "413"


def test_triton_raises_the_servers_message(v2):
    for model, inputs, options, message in [
        ("v2.absent", files(FILES), {}, "There is no task 'v2.absent'"),
        ("v2.sounds", files(FILES), {"model_version": "9"}, "no version 9"),
        ("v2.sounds", files([FILES[0], b"text"]), {}, "Clip 1: The file is not audio"),
        ("v2.sounds", samples(np.full(99, np.nan, np.float32), [8000]), {}, "NaN"),
        (
            "v2.sounds",
            files(FILES),
            {"outputs": [triton.InferRequestedOutput("scores", class_count=2)]},
            "classification",
        ),
    ]:
        with pytest.raises(triton.InferenceServerException, match=message):
            v2.infer(model, inputs, **options)

import socket

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from auricle.errors import BadRequest
from auricle_workbench.review.recordings import Recordings, file_id
from auricle_workbench.review.web.token import TokenGuard
from tests.makers import noise, wav
from tests.servers import auricle
from tests.workbench.review.conftest import NAMES


def test_only_the_page_gets_in_and_only_to_the_recordings(start_review, tmp_path):
    (folder := tmp_path / "field").mkdir()
    (private := tmp_path / "private.wav").write_bytes(wav(noise(2)))
    for name in "a.wav", "b.wav":
        (folder / name).write_bytes(wav(noise(2, seed=1)))
    (folder / "link.wav").symlink_to(private)
    (folder / "up").symlink_to(tmp_path)
    (folder / "text.wav").write_text("text")
    (tmp_path / "labels.csv").write_text("file,label\nprivate.wav,owl\n")
    review = start_review(folder)
    http, origin = review.http, review.url.rsplit("/", 2)[0]

    assert origin.startswith("http://127.0.0.1:")
    assert "default-src 'self';" in http.get("").headers["content-security-policy"]
    for path in "/", "/api/state", "/wrong/api/state", "/review/main.js":
        assert http.get(origin + path).status_code == 401
    assert http.get("api/state", headers={"Host": "other.example"}).status_code == 403
    assert http.post("api/retry", headers={"Origin": "http://other.example"}).status_code == 403
    assert http.get("review/%2e%2e/session.py").status_code == 404

    problems = review.settled()["problems"]
    assert problems.keys() == {"link.wav", "up/private.wav", "text.wav"}
    assert "leads out" in problems["link.wav"] and "not audio" in problems["text.wav"]

    def sound(name):
        return http.get("recording/sound", params={"name": name, "index": 0}).status_code

    ids = {file["name"]: file["file"] for file in review.get("recordings")}
    assert sound(ids["a.wav"]) == sound(ids["b.wav"]) == 200
    for name in file_id(private), file_id(folder / "link.wav"), str(private), "../private.wav":
        assert sound(name) == 404
    (folder / "b.wav").unlink()
    (folder / "b.wav").symlink_to(private)
    assert sound(ids["b.wav"]) == 404

    def upload(name, data):
        return http.post("api/example", params={"name": name}, content=data)

    assert "not audio" in upload("x.wav", b"text").json()["error"]["message"]
    for seed in 1, 1, 2:
        upload("../../owl.wav", wav(noise(seed=seed))).raise_for_status()
    kept = sorted(path.name for path in (tmp_path / "labels-examples").iterdir())
    assert kept == ["owl-2.wav", "owl.wav"]

    before = review.table.read_text()
    usual = {"file": ids["a.wav"], "start_s": 0, "end_s": 1, "asked": "owl", "label": "owl"}
    for wrong in {"start_s": 5, "end_s": 6}, {"asked": "Background"}, {"stratum": "=1"}:
        assert http.post("api/decide", json=usual | wrong).status_code == 422
    assert review.table.read_text() == before
    assert review.post("decide", **usual | {"label": " OWL "})["decision"]["label"] == "owl"


def test_the_address_that_opens_the_browser_works_once():
    guard = TokenGuard(PlainTextResponse("page"))
    client, address = TestClient(guard), f"/{guard.launch_code}"
    assert client.get(address).text == "page"
    assert client.get(address).status_code == 401


def test_a_link_is_reviewed_if_it_is_named_or_stays_inside(tmp_path):
    (folder := tmp_path / "field").mkdir()
    (outside := tmp_path / "outside.wav").touch()
    (folder / "link.wav").symlink_to(outside)
    with pytest.raises(BadRequest, match=r"link\.wav: It is a link"):
        Recordings([folder], tmp_path / "examples")

    for name in "a.wav", "new\nline.wav":
        (folder / name).touch()
    (folder / "same.wav").symlink_to("a.wav")
    found = Recordings([folder, folder / "link.wav"], tmp_path / "examples")
    assert {file.path for file in found.files} == {folder / "a.wav", outside}
    assert "Rename" in found.problems["field/new\nline.wav"]


def test_what_cannot_work_is_refused_at_the_start(recordings, tmp_path):
    (text := tmp_path / "text.wav").write_text("text")
    (tmp_path / "other-thresholds.json").write_text('{"owl": 2}')
    labels = "--labels", tmp_path / "labels.csv"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, reason in [
            (("--labels", tmp_path / "labels.xlsx"), ".csv"),
            (("--labels", tmp_path / "other.csv"), "other-thresholds.json is not valid"),
            ((*labels, "--example", text), "not audio"),
            ((*labels, "--task", text), "task file"),
            ((*labels, "--port", taken.getsockname()[1]), "--port"),
        ]:
            run = auricle("review", recordings, *flags)
            assert run.returncode == 1 and reason in run.stderr, run.stderr


def test_recordings_of_the_tables_test_split_are_passed_over(start_review, recordings, tmp_path):
    taught, tested = (recordings / name for name in NAMES)
    rows = f"{taught},2,2.5,beep,train\n{taught},10,80,beep,train\n{tested},2,2.5,beep,test\n"
    (tmp_path / "labels.csv").write_text(f"file,start,end,label,split\n{rows}")
    review = start_review(recordings)
    review.settled()
    for order in "likely", "useful", "sample":
        hits = review.post("hits", label="beep", order=order)
        assert {hit["name"] for hit in hits} == {taught.name}
    box = {"file": file_id(tested), "start_s": 6, "end_s": 7, "asked": "low", "label": "low"}
    assert "test split" in review.http.post("api/decide", json=box).json()["error"]["message"]

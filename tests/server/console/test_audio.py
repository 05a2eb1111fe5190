"""The console sends, draws and plays audio, in a real browser and against a real server."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from auricle.client.client import Client
from tests.audio.encode import encode, timed
from tests.browser import browser, loudest_x, page  # noqa: F401
from tests.makers import BEEPS, HIGH, LOW, noise, random_task, scene, wav
from tests.server.console.steps import button, file, open_task
from tests.servers import TOKEN, wait_until

# ruff: noqa: F811

AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))


@pytest.fixture(scope="module")
def beeping(server, beeps):
    return Client(server.url, token=TOKEN).publish(beeps, "console.beeps").task


def requests(client, route, status):
    line = f'auricle_requests_total{{route="{route}",status="{status}"}} '
    return sum(float(x.removeprefix(line)) for x in client.metrics().split("\n") if line in x)


def test_a_file_is_scored_and_its_events_drawn_with_labels_as_text(page, server, client, beeping):
    open_task(page, server, beeping)
    page.set_input_files("#audio", file("<i>night.wav", AUDIO))

    best = client.classify(AUDIO, beeping).predictions[0]
    expect(page.locator("#scores")).to_contain_text(f"{best.label}{best.score:.1%}")
    expect(page.locator("#events .label")).to_have_text([LOW, HIGH])
    expect(page.locator(".viewer .tag")).to_have_text([LOW, HIGH])
    expect(page.locator("b, i")).to_have_count(0)
    expect(page.locator("#work")).to_be_hidden()

    page.set_input_files("#audio", file("text.wav", b"text"))
    expect(page.locator("#stage")).to_contain_text("not audio")
    expect(page.locator("#results")).to_be_hidden()
    expect(page.locator("#picture")).to_be_hidden()


def cut_off(sound):
    data = encode(np.tile(sound, 2), "mp3", "libmp3lame")
    return data[: len(data) // 2]


FORMS = {
    "wma": lambda sound: encode(sound, "asf", "wmav2"),
    "aiff": lambda sound: encode(sound, "aiff", "pcm_s16be"),
    "cut-off mp3": cut_off,
    "longer video": lambda sound: timed([(0, sound)], "matroska", "flac", 16_000, video=[0, 30]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_box_sits_on_its_sound_and_plays(page, server, beeping, form):
    open_task(page, server, beeping)
    page.set_input_files("#audio", file("a", FORMS[form](scene(12, (BEEPS[LOW], 9, 9.5)))))
    expect(page.locator(".viewer .tag")).to_have_text([LOW])
    box = page.locator(".boxes .box").bounding_box()
    assert loudest_x(page) == pytest.approx(box["x"] + box["width"] / 2, abs=box["width"] / 4)

    page.locator("#events .label").click()
    expect(page.locator(".clock")).to_have_text(re.compile(r"0:09\.[4-7] /"))
    expect(button(page, "Play")).to_be_visible()
    assert page.locator(".boxes .box").bounding_box()["width"] > 3 * box["width"]


def test_a_table_downloads_with_no_second_detection(page, server, beeping):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    open_task(page, server, beeping)
    page.set_input_files("#audio", file("night.wav", AUDIO))
    expect(page.locator("#results")).to_be_visible()
    page.route("**/*", lambda route: route.abort())
    with page.expect_download() as download:
        button(page, "CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["label"] for row in rows] == [LOW, f"'{HIGH}"]
    assert download.value.suggested_filename == "night.csv"
    assert sum('"detect"' in frame for frame in sent if isinstance(frame, str)) == 1


def test_a_long_file_shows_progress_and_cancel_stops_the_server(
    page, server, client, beeping, tmp_path
):
    (path := tmp_path / "long.wav").write_bytes(wav(noise(65 * 60, 4000), 4000))
    abandoned = requests(client, "console_detect", 499)
    open_task(page, server, beeping)
    page.set_input_files("#audio", path)
    expect(page.locator("#stage")).to_have_text(re.compile(r"Listening… [1-9]\d?%"))
    button(page, "Cancel").click()
    expect(page.locator("#stage")).to_have_text("Cancelled.")
    wait_until(lambda: requests(client, "console_detect", 499) > abandoned)

    expect(page.locator(".clock")).to_have_text("0:00.0 / 1:05:00.0")
    picture = page.locator(".picture")
    picture.click(position={"x": picture.bounding_box()["width"] * 62.5 / 65, "y": 100})
    start = page.locator(".clock").text_content()
    button(page, "Play").click()
    expect(page.locator(".clock")).not_to_have_text(start)
    expect(page.locator(".clock")).to_have_text(re.compile(r"^1:02:"))


def test_a_warning_is_shown_and_a_switch_shows_uncertain_events(page, server, client, backbone):
    wary = random_task(backbone, "console.wary", max_distance=1e-3, labels=("a", "b"))
    open_task(page, server, client.publish(wary.to_bytes()).task)
    page.set_input_files("#audio", file("a.wav", AUDIO))
    expect(page.locator("#event-warnings")).to_contain_text(re.compile("uncertain.* the switch"))
    expect(page.locator("#event-count")).to_have_text("0 events")

    page.get_by_role("switch").check()
    count = len(client.detect(AUDIO, "console.wary", keep_uncertain=True).events)
    expect(page.locator("#events .chip")).to_have_text(["uncertain"] * count)
    expect(page.locator(".viewer .box.doubt").first).to_be_visible()
    expect(page.locator("#event-warnings")).to_be_hidden()

    page.get_by_role("switch").uncheck()
    expect(page.locator("#event-count")).to_have_text("0 events")


def test_an_analysis_that_fails_says_why_and_can_be_tried_again(page, server, beeping):
    down = True
    page.route_web_socket("**/recording", lambda x: x.close() if down else x.connect_to_server())
    open_task(page, server, beeping)
    page.set_input_files("#audio", file("a.wav", AUDIO))
    expect(page.locator("#stage")).to_contain_text("The server does not answer")
    down = False
    button(page, "Try again").click()
    expect(page.locator("#events .label")).to_have_text([LOW, HIGH])


def test_a_recording_that_the_server_has_let_go_is_sent_again(page, server, beeping):
    page.add_init_script("""
        window.sockets = [];
        window.WebSocket = class extends WebSocket {
            constructor(url) { sockets.push(super(url)); }
        };""")
    open_task(page, server, beeping)
    page.set_input_files("#audio", file("a.wav", AUDIO))
    expect(page.locator("#results")).to_be_visible()
    page.evaluate("""new Promise((done) => {
        sockets[0].addEventListener("close", () => done());
        sockets[0].close();
    })""")
    page.locator("#events .label").first.click()
    expect(page.locator(".clock")).to_have_text(re.compile(r"0:02\.[4-7] /"))
    assert page.evaluate("sockets.map((socket) => socket.readyState)") == [3, 1]


def test_a_double_click_on_record_leaves_no_microphone_on(page, server, beeping):
    page.add_init_script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.tracks = [];
        navigator.mediaDevices.getUserMedia = async (options) => {
            const stream = await open(options);
            tracks.push(...stream.getTracks());
            return stream;
        };""")
    open_task(page, server, beeping)
    button(page, "Record").dblclick()
    expect(button(page, "Stop")).to_be_visible()
    page.wait_for_timeout(1200)  # the length of the recording
    button(page, "Stop").click()
    expect(page.locator("#results")).to_be_visible()
    expect(page.locator("#picture")).to_be_visible()
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["ended"]

"""The console in a real browser, against a real server."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from auricle.client.client import Client
from tests.audio.encode import encode, timed
from tests.browser import browser, loudest_x, page  # noqa: F401
from tests.makers import BEEPS, HIGH, LOW, noise, random_task, scene, wav
from tests.servers import TOKEN, Server, wait_until

# ruff: noqa: F811

AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))
PHONE = {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def beeping(server, beeps):
    return Client(server.url, token=TOKEN).publish(beeps, "console.beeps").task


@pytest.fixture
def versions(client, backbone):
    """Publishes a version of a task for each set of labels."""

    def publish(task, *label_sets):
        for seed, labels in enumerate(label_sets):
            client.publish(random_task(backbone, task, seed, labels).to_bytes())
        return task

    return publish


def open_task(page, server, task, token=""):
    page.goto(f"{server.url}/#{task}")
    expect(page.locator("#task-name")).to_have_text(task)
    page.get_by_label("Token or key").fill(token)


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def listed(page, task):
    return page.locator(f"#tasks button[value='{task}']")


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


def test_a_write_that_fails_says_why_and_can_be_tried_again(page, server, client, versions):
    open_task(page, server, task := versions("console.retry", "ab", "ab"), TOKEN)
    page.route("**/live?*", lambda route: route.abort(), times=1)
    button(page, "Roll back").click()
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    button(page, "Try again").click()
    expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")
    assert client.task(task).version == 1


def test_try_again_writes_to_the_task_that_it_failed_on(page, server, client, versions):
    failed, other = (versions(f"console.again-{name}", "ab", "ab") for name in "ab")
    open_task(page, server, failed, TOKEN)
    page.route("**/live?*", lambda route: route.abort(), times=1)
    button(page, "Roll back").click()
    expect(button(page, "Try again")).to_be_visible()
    page.get_by_label("Find a task").fill(other)
    listed(page, other).click()
    expect(page.locator("#task-name")).to_have_text(other)
    button(page, "Try again").click()
    expect(page.locator("#notice")).to_contain_text("is live")
    assert [client.task(task).version for task in (failed, other)] == [1, 2]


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


def test_the_first_click_after_typing_the_token_publishes(page, server, backbone, versions):
    open_task(page, server, task := versions("console.publish", "abc"))
    second = random_task(backbone, task, 1, evidence={"metrics": {"accuracy": 0.875}})
    page.get_by_label("Task file").set_input_files(file("t.safetensors", second.to_bytes()))
    button(page, "Publish").click()
    expect(page.locator("#notice")).to_contain_text("token")

    page.get_by_label("Token or key").press_sequentially(TOKEN)
    button(page, "Publish").click(delay=400)
    expect(page.locator("#notice")).to_have_text(f"{task} version 2 is live.")
    expect(page.locator("#versions tr").first).to_contain_text("87.5%")


def test_the_first_click_after_typing_the_token_rolls_back(page, server, versions):
    open_task(page, server, task := versions("console.typed", "ab", "ab"))
    page.get_by_label("Token or key").press_sequentially(TOKEN)
    button(page, "Roll back").click(delay=400)  # the list is refreshed meanwhile
    expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")


def test_a_double_click_rolls_back_once_and_moves_nothing(page, server, client, versions):
    open_task(page, server, task := versions("console.twice", "ab", "ab"), TOKEN)
    table, revision = page.locator("#versions").bounding_box(), client.task(task).revision
    button(page, "Roll back").hover()
    for count in 1, 2:  # so slowly that the first is answered before the second
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#notice")).to_have_text(f"{task} version 1 is live.")
    assert page.locator("#versions").bounding_box() == table
    assert (client.task(task).version, client.task(task).revision) == (1, revision + 1)


def test_a_canary_shows_its_share_and_agreement_and_can_stop_or_finish(
    page, server, client, versions
):
    task = versions("console.canary", "ab", "ab")
    client.make_live(task, 1)
    client.start_rollout(task, 2, "canary", 0.75)
    wait_until(lambda: client.classify(wav(noise()), task).version == 2)
    wait_until(lambda: client.task(task).rollout.agreement.compared)
    open_task(page, server, task, TOKEN)
    expect(page.locator("#share")).to_have_text("Version 2 is a canary on 75.0% of requests.")
    agreement = client.task(task).rollout.agreement
    expect(page.locator("#agreement")).to_contain_text(f"{agreement.agreed} of 1 request")

    button(page, "Stop the canary").click()
    expect(page.locator("#rollout")).to_be_hidden()
    assert (client.task(task).version, client.task(task).rollout) == (1, None)

    client.start_rollout(task, 2, "canary", 0.1)
    button(page, "Finish: make v2 live").click()
    expect(page.locator("#states")).to_have_text("v2 live")
    assert (client.task(task).version, client.task(task).rollout) == (2, None)


def test_the_page_follows_a_roll_back_and_a_deletion_made_elsewhere(page, server, client, versions):
    open_task(page, server, task := versions("console.followed", "ab", "ab"))
    page.get_by_label("Find a task").fill(task)
    expect(listed(page, task)).to_contain_text("v2")
    client.make_live(task, 1)
    expect(listed(page, task)).to_contain_text("v1")
    expect(page.locator("#versions tr:has(.live) td").first).to_have_text("v1", timeout=1000)

    client.delete(task)
    expect(page.locator("#about")).to_contain_text("deleted")
    expect(listed(page, task)).to_have_count(0, timeout=1000)
    expect(page.locator("#detail")).to_be_hidden(timeout=1000)


def test_other_labels_go_live_only_after_a_warning(page, server, client, backbone, versions):
    open_task(page, server, task := versions("console.labels", ["a", LOW], "ab"), TOKEN)
    dialog = page.get_by_role("dialog")
    button(page, "Roll back").dblclick()
    expect(dialog).to_contain_text(f"Removed: b\nAdded: {LOW}")
    button(dialog, "Cancel").click()
    expect(dialog).to_have_count(0)
    assert client.task(task).version == 2

    button(page, "Roll back").click()
    button(dialog, "Make it live").click()
    expect(page.locator("#states")).to_have_text("v1 live")

    third = random_task(backbone, task, labels="ac").to_bytes()
    page.get_by_label("Task file").set_input_files(file("t.safetensors", third))
    button(page, "Publish").click()
    expect(dialog).to_contain_text("Added: c")
    assert len(client.task(task).versions) == 2


def test_search_finds_any_part_of_an_id_and_says_when_there_is_none(page, server, versions):
    tasks = {"14077": versions("fleet.task-14077", "ab"), "Sump": versions("acme.sump", "ab")}
    page.goto(server.url)
    for text, task in tasks.items():
        page.get_by_label("Find a task").fill(text)
        expect(page.locator("#tasks button")).to_have_text([re.compile(task)])
    page.get_by_label("Find a task").fill("nothing&such")
    expect(page.locator("#task-note")).to_have_text("No task's ID has “nothing&such” in it.")


def test_tasks_go_with_their_key(page, backbone, tmp_path):
    with Server(tmp_path, "--backbone", backbone.folder, "--require-keys") as keyed:
        admin, keys = Client(keyed.url, token=TOKEN), {}
        for name in "acme", "zeta":
            admin.publish(random_task(backbone, f"{name}.pump").to_bytes())
            keys[name] = admin.add_key(name, name, ["classify"]).key
        page.goto(keyed.url)
        expect(page.locator("#task-note")).to_contain_text("Enter a token or key")
        page.get_by_label("Token or key").fill(keys["acme"])
        expect(page.locator("#task-name")).to_have_text("acme.pump")
        page.set_input_files("#audio", file("a.wav", AUDIO))
        expect(page.locator("#results")).to_be_visible()

        page.get_by_label("Token or key").fill(keys["zeta"])
        expect(page.locator("#task-name")).to_have_text("zeta.pump")
        assert "acme" not in page.content() + page.url
        page.get_by_label("Token or key").clear()
        expect(page.locator("#tasks button")).to_have_count(0)
        expect(page.locator("#results")).to_be_hidden()
        assert "zeta" not in page.content()


def test_a_reload_keeps_the_task_and_a_phone_shows_which_version_is_live(page, server, versions):
    versions("console.a", "ab")
    task = versions(f"console.{'long-' * 10}name", "ab", "ab")
    page.set_viewport_size(PHONE)
    open_task(page, server, "console.a")
    page.get_by_label("Find a task").fill("long-name")
    listed(page, task).click()
    expect(page.locator("#task-name")).to_have_text(task)
    page.reload()
    expect(page.locator("#task-name")).to_have_text(task)
    expect(page.locator("#states .live")).to_be_in_viewport(ratio=1)

    page.set_input_files("#audio", file(f"{'night' * 20}.wav", AUDIO))
    expect(page.locator("#results")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for part in page.locator("#versions .live"), button(page, "Roll back"):
        box = part.bounding_box()
        assert box["x"] + box["width"] < PHONE["width"]


def test_the_api_page_lists_the_routes_with_no_internet(page, server):
    page.goto(server.url)
    page.goto(page.get_by_role("link", name="API").evaluate("link => link.href"))
    expect(page.locator("[data-path='/detect']")).to_be_visible()

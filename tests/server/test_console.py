import csv
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.audio.encode import encode
from tests.makers import BEEPS, HIGH, LOW, random_task, scene, wav
from tests.servers import TOKEN

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update"]
FLAGS += ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="no Chromium")


@pytest.fixture
def page(server):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page()
        errors, urls = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        yield page
    assert not errors and all(url.startswith((server.url, "data:")) for url in urls)


def open_task(page, server, task):
    page.goto(server.url)
    page.get_by_label("Find a task").fill(task)
    page.locator(f"#tasks button[value='{task}']").click()
    expect(page.locator("#task-name")).to_have_text(task)


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def test_a_file_is_classified_and_its_events_drawn_with_labels_as_text(page, server, client, beeps):
    open_task(page, server, client.publish(beeps, "console.beeps").task)
    page.set_input_files("#audio", file("<i>night.wav", AUDIO))

    best = client.classify(AUDIO, "console.beeps").predictions[0]
    expect(page.locator("#scores")).to_contain_text(f"{best.label}{best.score:.1%}")
    expect(page.locator("#events .label")).to_have_text([LOW, HIGH])
    expect(page.locator("[part~=region-content]")).to_have_text([LOW, HIGH])
    expect(page.locator("b, i")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["label"] for row in rows] == [LOW, f"'{HIGH}"]

    page.set_input_files("#audio", file("a.aiff", encode(scene(1), "aiff", "pcm_s16be")))
    expect(page.locator("#hint")).to_contain_text("cannot draw")
    expect(page.locator("#busy")).to_be_hidden()

    page.set_input_files("#audio", file("text.wav", b"text"))
    expect(page.locator("#notice")).to_contain_text("not audio")
    expect(page.locator("#results")).to_be_hidden()

    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.wait_for_timeout(1200)  # the length of the recording
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#results")).to_be_visible()
    expect(page.locator("#play")).to_be_visible()


def test_a_task_is_published_and_rolled_back_with_the_token(page, server, client, backbone):
    open_task(page, server, client.publish(random_task(backbone, "console.t").to_bytes()).task)
    second = random_task(backbone, "console.t", 1, evidence={"metrics": {"accuracy": 0.875}})
    page.get_by_label("Task file").set_input_files(file("t.safetensors", second.to_bytes()))
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#notice")).to_contain_text("token")

    page.get_by_label("Token or key").fill(TOKEN)
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#notice")).to_have_text("console.t version 2 is live.")
    expect(page.locator("#versions tr").first).to_contain_text("87.5%")

    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#notice")).to_have_text("console.t version 1 is live.")
    assert client.task("console.t").version == 1

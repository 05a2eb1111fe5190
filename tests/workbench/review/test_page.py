import json
import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from auricle import Client
from auricle.task.file import TaskFile
from tests.browser import browser, page  # noqa: F401
from tests.makers import HIGH, LOW, scene, wav
from tests.servers import TOKEN, Server, auricle, free_port, wait_until
from tests.workbench.review.conftest import BEEPS, HIGH_HZ, NAMES, hertz_in

# ruff: noqa: F811


def hit_in_hand(page):
    """Its start, once it can be answered."""
    expect(page.locator("#yes")).to_have_attribute("aria-disabled", "false")
    minutes, seconds = re.match(r"(\d+):([\d.]+) in ", page.inner_text("#where")).groups()
    return 60 * int(minutes) + float(seconds)


def press(page, key):
    """Returns when the answer is acknowledged."""
    before = page.inner_text("#kept")
    page.keyboard.press(key)
    expect(page.locator("#kept")).not_to_have_text(before)


def answer_truly(page, times):
    for _ in range(times):
        start_s = hit_in_hand(page)
        press(page, "y" if hertz_in(start_s, start_s + 1) == HIGH_HZ else "n")


def test_the_whole_loop_from_a_clip_to_a_published_task(
    page, start_review, recordings, example, whisper, tmp_path
):
    review = start_review(recordings, "--example", example)
    page.goto(review.url)
    expect(page.get_by_label("Name of the sound")).to_have_value("beep")
    expect(page.get_by_label("To, s")).to_have_value("0.80")
    page.get_by_role("button", name="Find more like this").click()
    answer_truly(page, 14)
    assert {row["label"] for row in review.rows} == {"beep", "background"}

    page.get_by_role("button", name="Next: check it").click()
    expect(page.locator("#figures")).to_be_hidden()
    answer_truly(page, 12)
    assert [bool(row["review_sample"]) for row in review.rows] == 15 * [False] + 12 * [True]
    expect(page.locator("#precision")).to_have_text(re.compile(r"\d+%"))
    page.locator("#threshold").fill("12")
    threshold = float(page.inner_text("#threshold-value"))

    wait_until(lambda: review.get("state")["thresholds"] == {"beep": threshold})
    assert threshold != review.get("estimate", label="beep")["suggested"]
    review.kill()
    page.goto(start_review(recordings).url)
    expect(page.locator("#threshold-value")).to_have_text(f"{threshold:.2f}")
    page.get_by_role("button", name="Next: save it").click()
    page.get_by_role("button", name="Save the task").click()
    expect(page.locator("#saved")).to_contain_text(f"Saved {tmp_path}/beep.safetensors")
    saved = tmp_path / "beep.safetensors"
    assert TaskFile.from_bytes(saved.read_bytes()).manifest.labels[0].threshold == threshold
    assert shlex.split(page.inner_text("#saved code"))[:3] == ["auricle", "detect", str(recordings)]

    unheard = wav(scene(22, *BEEPS[:5], seed=5))
    page.get_by_label("Server's URL").fill(f"http://127.0.0.1:{free_port()}")
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#published .error")).to_be_visible()
    with Server(tmp_path / "store", "--backbone", whisper.folder) as server:
        page.get_by_label("Server's URL").fill(server.url)
        page.get_by_role("button", name="Publish").click()
        expect(page.locator("#published")).to_contain_text("admin token")
        page.get_by_label("Token or key").fill(TOKEN)
        page.get_by_role("button", name="Publish").click()
        expect(page.locator("#published")).to_contain_text("beep version 1 is live")
        with Client(server.url) as client:
            events = client.detect(unheard, "beep").events
    assert [hertz_in(x.start_s, x.end_s) for x in events] == 3 * [HIGH_HZ]

    flags = "--task", "again", "--method", "linear", "--backbone", whisper.folder
    run = auricle("train", review.table, *flags, "--out", tmp_path / "again.safetensors")
    assert run.returncode == 0, run.stderr
    manifest = TaskFile.from_bytes((tmp_path / "again.safetensors").read_bytes()).manifest
    assert sorted(manifest.label_names) == ["background", "beep"]


def test_a_box_other_labels_undo_and_a_kill(page, start_review, recordings):
    review = start_review(recordings)
    page.goto(review.url)
    expect(page.locator("#example-picture")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#example-hint")).to_contain_text("Drag a box")
    x, y, width, height = page.locator("#example-picture canvas").bounding_box().values()
    page.mouse.move(x + width * 1.9 / 20, y + 0.05 * height)  # it shows 20 s
    page.mouse.down()
    page.mouse.move(x + width * 2.6 / 20, y + 0.6 * height, steps=4)
    page.mouse.up()
    page.keyboard.type(f"{LOW}\n")

    hit_in_hand(page)
    [box] = review.rows
    assert (float(box["start"]), float(box["end"])) == pytest.approx((1.9, 2.6), abs=0.05)
    assert float(box["low_hz"]) < HIGH_HZ < float(box["high_hz"])
    expect(page.locator("#question")).to_have_text(f"Is this {LOW}?")
    expect(page.locator("#where")).to_contain_text(re.compile("|".join(NAMES)))
    page.keyboard.press("Space")
    expect(page.locator("#hit-picture")).to_have_class(re.compile("playing"))

    first = page.inner_text("#where")
    page.keyboard.press("l")
    page.keyboard.type(HIGH)
    press(page, "Enter")
    hit_in_hand(page)
    press(page, "2")
    assert [json.loads(row["label"]) for row in review.rows] == [[LOW], [HIGH], [HIGH]]
    press(page, "u")
    hit_in_hand(page)
    press(page, "u")
    expect(page.locator("#where")).to_have_text(first)
    expect(page.locator("#undo")).to_have_attribute("aria-disabled", "true")
    assert review.rows == [box]

    hit_in_hand(page)
    page.keyboard.press("s")
    expect(page.locator("#where")).not_to_have_text(first)
    hit_in_hand(page)
    page.locator("#no").dblclick()  # its second click is no answer to the next hit
    expect(page.locator("#kept")).to_contain_text("2 decisions")
    hit_in_hand(page)
    press(page, "y")
    review.kill()
    assert [row["label"] for row in review.rows] == [box["label"], "background", box["label"]]
    expect(page.locator("#jobs")).to_contain_text("does not answer")

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(start_review(recordings).url)
    expect(page.locator("#advice")).to_contain_text("2 yes, 1 no")
    hit_in_hand(page)
    expect(page.locator("#undo")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_tasks_detections_are_a_start(page, start_review, recordings, tmp_path):
    review, label = start_review(recordings, "--labels", "earlier.csv"), "owl"
    file = review.get("recordings")[0]["file"]
    for hz, start_s, end_s in BEEPS[:12]:
        answer = label if hz == HIGH_HZ else None
        review.post("decide", file=file, start_s=start_s, end_s=end_s, asked=label, label=answer)
    review.settled()
    task = Path(review.post("save", task="old", labels={label: None})["path"])
    review.kill()

    review = start_review(recordings, "--task", task)
    page.goto(review.url)
    page.locator("#detected").get_by_role("button", name=label).click()
    start_s = hit_in_hand(page)
    press(page, "y")
    [row] = review.rows
    assert (row["label"], float(row["start"])) == (label, pytest.approx(start_s, abs=0.06))

    page.get_by_label("Which hits to offer").select_option("useful")
    hit_in_hand(page)
    page.keyboard.press("l")
    page.keyboard.type("fox")
    press(page, "Enter")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("checkbox", name="fox").uncheck()
    page.get_by_label("Task ID").fill("old")
    before = task.read_bytes()
    page.get_by_role("button", name="Save the task").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    assert task.read_bytes() == before
    page.get_by_role("button", name="Save the task").click()
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#saved")).to_contain_text("Saved")
    assert [*TaskFile.from_bytes(task.read_bytes()).manifest.label_names] == [label, "background"]
    assert task.read_bytes() != before

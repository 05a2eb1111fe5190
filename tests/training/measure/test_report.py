"""The training report, as a reader meets it in a real browser."""

from pathlib import Path

import numpy as np
import pytest

from auricle.task.head import Scored
from auricle.task.manifest import Evidence, Label
from auricle_training.data.clips import Clip
from auricle_training.measure.metrics import judge, recalls, summarise, unmeasured
from auricle_training.measure.report import write_report
from tests.browser import browser, page  # noqa: F401
from tests.makers import random_task, tone

LONG = "<img/src=x>" + "_long" * 14


@pytest.fixture
def show(page, backbone, tmp_path):  # noqa: F811
    """Opens the report on so many clips of each (true labels, labels that were heard)."""

    def show(counts, labels, score=0.8, **fields):
        file = random_task(backbone, labels=labels, **fields)
        own = tuple(Label(name=x, threshold=0.5, background=x in ("hum", "normal")) for x in labels)
        file = type(file)(file.manifest.model_copy(update={"labels": own}), file.tensors)
        head, verdicts = file.head(), []
        for (truth, heard), count in counts.items():
            scores = np.array([score if x in heard.split() else 0.05 for x in labels])
            for _ in range(count):
                path = Path("data", truth, f"{LONG[11:]}-{len(verdicts)}.wav")
                clip = Clip(path, tuple(truth.split()))
                verdicts.append(judge(head, clip, Scored(scores, 0, 1), {"normal"}))
        evidence = Evidence(
            metrics=summarise(verdicts, head) if verdicts else {},
            recall=recalls(verdicts),
            unmeasured=unmeasured(verdicts, head),
            clips_per_class={x: sum(x in v.truth for v in verdicts) for x in labels},
        )
        manifest = file.manifest.model_copy(update={"evidence": evidence})
        write_report(path := tmp_path / "task.html", manifest, [], verdicts, lambda _: tone(440))
        page.set_content(path.read_text())
        return page

    return show


def texts(shown, selector):
    return shown.locator(selector).all_inner_texts()


def test_it_says_what_is_confused_and_what_to_do_before_calibration(show):
    right = {("cat", "cat"): 20, ("dog", "dog"): 14, ("fox", "fox"): 16, ("owl", "owl"): 3}
    wrong = {("owl", "cat"): 1, ("fox", "dog"): 4, ("dog", "fox"): 6}
    shown = show(right | wrong, ["bat", "cat", "dog", "fox", "owl"])

    assert texts(shown, ".lead")[0].startswith("It was right on 53 of 64 clips")
    headings = texts(shown, "h2")
    assert headings[:2] == ["What to do next", "What is confused with what"]
    assert "Calibration" in headings[2:]
    assert texts(shown, "h3") == [
        "It heard “fox” in 6 of 20 clips of “dog”",
        "It heard “dog” in 4 of 20 clips of “fox”",
        "It heard “cat” in 1 of 4 clips of “owl”",
    ]
    assert texts(shown, ".steps strong")[:-1] == [
        "Help it to tell “dog” from “fox”.",
        "Add clips of “owl” like those that it took for “cat”.",
        "Add clips of “bat” from other recordings.",
        "Add clips of “owl”.",
        "Teach it what to ignore, if it will hear long recordings.",
    ]
    assert "a clear clip of “fox”\nfox/" in texts(shown, ".example")[0]
    assert texts(shown, ".words tr")[1].split() == ["dog", "20", "14", "of", "20", "fox"]


@pytest.mark.parametrize(
    ("counts", "options", "steps"),
    [
        ({("a", "a"): 40, ("hum", "hum"): 40}, {}, []),
        ({("a", "a"): 10, ("hum", "hum"): 2}, {}, ["Check it on more clips"]),
        ({("a", "hum"): 20, ("hum", "hum"): 200}, {}, ["Do not rely", "that it missed"]),
        ({("a", "a"): 40, ("hum", "hum"): 39, ("hum", "a"): 1}, {"score": 0.95}, ["the labels"]),
        ({("a", "a"): 40, ("hum", "hum"): 30, ("hum", "a"): 9}, {}, ["that sounds like “a”"]),
        ({("a", "a"): 30, ("hum", "hum"): 40, ("a", "hum"): 9}, {}, ["that it missed"]),
        ({}, {}, ["from other recordings"]),
    ],
)
def test_each_step_is_given_only_when_it_is_needed(show, counts, options, steps):
    *given, last = texts(show(counts, ["a", "hum"], **options), ".steps strong")
    assert "publish" in last
    assert all(words in title for words, title in zip(steps, given, strict=True)), given


def test_a_multi_label_task_can_miss_a_label_or_add_one(show):
    counts = {("a b", "a"): 3, ("a", "a b"): 1, ("a", "a hum"): 5, ("hum", ""): 2, ("b", "b"): 1}
    shown = show(counts | {("a", "a b hum"): 1}, ["a", "b", "hum"], output="sigmoid")
    assert "8 of 13 clips" in texts(shown, ".lead")[0]
    assert texts(shown, "h3") == [
        "It missed “b” in 3 of 4 clips",
        "It heard “b” in 2 of 10 clips of “a”",
    ]


def test_an_anomaly_task_that_met_no_fault_says_so(show):
    counts = {("normal", "normal"): 19, ("normal", "anomaly"): 1}
    shown = show(counts, ["normal", "anomaly"], output="anomaly", max_distance=1)
    assert texts(shown, ".steps strong")[:-1] == [
        "Listen to the normal clips that raised an alarm.",
        "Check it on a fault.",
    ]


def test_its_players_are_in_sight_on_a_phone_and_play(show):
    shown = show({(LONG, "b"): 3, ("b", "b"): 3, ("b", LONG): 1}, [LONG, "b"])
    shown.set_viewport_size({"width": 320, "height": 640})

    assert LONG in texts(shown, "h3")[0] and not shown.locator("img").count()
    assert shown.evaluate("document.documentElement.scrollWidth") == 320
    boxes = [player.bounding_box() for player in shown.locator("audio").all()]
    assert len(boxes) == 5
    assert all(0 <= x["x"] <= 320 - x["width"] and x["width"] > 240 for x in boxes)
    shown.locator("audio").first.click(position={"x": 24, "y": 20})
    shown.wait_for_function("document.querySelector('audio').currentTime > 0")

"""The viewer's script, on a bare page in a real browser."""

import socket
import threading

import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect

from auricle.viewer.files import recording_routes
from auricle.viewer.pages import page_routes
from tests.browser import browser, loudest_x, page  # noqa: F401
from tests.makers import scene, wav

PAGE = """<link rel="stylesheet" href="viewer/page.css"><link rel="icon" href="viewer/icon.svg">
<div id="root"></div><script type="module" src="bare/main.js"></script>"""
SCRIPT = """
import { fileSource } from "../viewer/sources.js";
import { Viewer } from "../viewer/viewer.js";

window.drawn = [];
window.viewer = new Viewer(root, { onbox: (box) => drawn.push(box) });
viewer.open(await fileSource("a.wav", (path, query, options) =>
  fetch(`${path}?${new URLSearchParams(query)}`, options)));
"""
BEEP = {"start_s": 200, "end_s": 200.25}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "index.html").write_text(PAGE)
    (folder / "main.js").write_text(SCRIPT)
    (folder / "a.wav").write_bytes(wav(scene(300, (2000, *BEEP.values()))))
    app = FastAPI()
    app.include_router(page_routes(folder, "bare"))
    app.include_router(recording_routes(lambda name: (folder / name, None)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    listener = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = server.force_exit = True
    thread.join()


@pytest.fixture
def shown(page, url):  # noqa: F811
    page.goto(url)
    expect(page.locator(".times span").first).to_have_text("0:00")
    return page


def test_the_wheel_zooms_from_the_whole_recording_to_one_call_under_its_box(shown):
    shown.evaluate("box => viewer.setBoxes([box])", BEEP | {"label": "<b>beep</b>"})
    picture = shown.locator(".picture").bounding_box()
    x = picture["x"] + picture["width"] * 200.125 / 300
    assert loudest_x(shown) == pytest.approx(x, abs=3)

    shown.mouse.move(x, 100)
    shown.mouse.wheel(0, -2100)
    expect(shown.locator(".times")).to_contain_text("3:20.0")
    box = shown.locator(".boxes .box").bounding_box()
    assert box["width"] > 100
    assert loudest_x(shown) == pytest.approx(box["x"] + box["width"] / 2, abs=3)
    expect(shown.locator(".tag")).to_have_text("<b>beep</b>")

    shown.locator(".picture").press("0")
    assert shown.evaluate("viewer.view") == {"start_s": 0, "end_s": 300}


def test_a_box_drawn_between_ticks_has_their_times_and_frequencies(shown):
    def corner(time, frequency):
        across = shown.locator(".times span", has_text=time).bounding_box()
        up = shown.get_by_text(frequency, exact=True).bounding_box()
        return across["x"], up["y"] + up["height"] / 2

    shown.mouse.move(*corner("1:00", "4 kHz"))
    shown.mouse.down()
    shown.mouse.move(*corner("2:00", "1 kHz"), steps=3)
    shown.mouse.up()
    expected = {"start_s": 60, "end_s": 120, "low_hz": 1000, "high_hz": 4000}
    assert shown.evaluate("drawn") == [pytest.approx(expected, rel=0.02)]


def test_a_label_plays_the_sound_in_its_box(shown):
    shown.evaluate("""() => {
        const start = AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function (at) {
            const samples = this.buffer.getChannelData(0);
            const level = Math.sqrt(samples.reduce((sum, x) => sum + x * x, 0) / samples.length);
            window.played = [this.buffer.duration, level];
            start.call(this, at);
        };
    }""")
    shown.evaluate("box => viewer.setBoxes([box])", BEEP | {"label": "beep"})
    shown.locator(".tag").click()
    expect(shown.locator(".clock")).to_have_text("3:20.3 / 5:00.0")
    expect(shown.get_by_role("button", name="Play")).to_be_visible()
    assert shown.evaluate("played") == pytest.approx([0.25, 0.5**1.5], rel=0.01)


def test_a_tile_that_fails_can_be_tried_again(shown):
    loudest_x(shown)
    shown.route("**/recording/tile*", lambda route: route.abort())
    shown.evaluate("viewer.show(199, 201)")
    expect(shown.locator(".failure")).to_be_visible()
    shown.unroute_all()
    shown.get_by_role("button", name="Try again").click()
    picture = shown.locator(".picture").bounding_box()
    assert loudest_x(shown) == pytest.approx(picture["x"] + picture["width"] * 0.5625, abs=3)
    expect(shown.locator(".failure")).to_be_hidden()


def test_labels_at_the_edge_cover_none_of_the_others(shown):
    boxes = [{"start_s": at_s, "end_s": at_s + 1, "label": "a long label"} for at_s in (270, 298)]
    shown.evaluate("boxes => viewer.setBoxes(boxes)", boxes)
    expect(shown.locator(".tag")).to_have_count(2)
    first, second = (tag.bounding_box() for tag in shown.locator(".tag").all())
    picture = shown.locator(".picture").bounding_box()
    assert second["y"] >= first["y"] + first["height"]
    assert second["x"] + second["width"] <= picture["x"] + picture["width"]

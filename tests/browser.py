"""Fixtures for a real Chromium. A test file imports both, and shares one browser."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update"]
FLAGS += ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")  # no longer: while Playwright runs, `asyncio.run` cannot
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("no Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    """It fails its test on a script's error, a breach of the page's policy, or another host."""
    faults = []

    def requested(request):
        if urlsplit(request.url.removeprefix("blob:")).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda x: "Content Security Policy" in x.text and faults.append(x.text))
        page.on("request", requested)
        yield page
    assert not faults


def loudest_x(page):
    """Where the middle of the spectrogram's brightest part is on the page, once it has loaded."""
    expect(page.locator(".viewer.full:not(.empty)")).to_have_attribute("aria-busy", "false")
    return page.locator(".viewer.full canvas").evaluate("""canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const xs = [];
        for (let at = 0; at < data.length / 4; at++) {
            if (data[4 * at + 1] > 200) xs.push(at % canvas.width);
        }
        const { left, width } = canvas.getBoundingClientRect();
        return left + (Math.min(...xs) + Math.max(...xs) + 1) / 2 / canvas.width * width;
    }""")

"""Runs every fenced `sh` and `python` example, on the tiny backbone under the real one's name."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from auricle import Client, defaults
from tests.makers import random_task, scene, wav
from tests.servers import COMMAND, TOKEN, Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)
    )
]


@pytest.fixture(scope="module")
def home(backbone, tmp_path_factory):
    """A folder with the files that the examples name."""
    home = tmp_path_factory.mktemp("docs")
    (home / "examples").symlink_to(ROOT / "examples")
    (home / "birds.safetensors").write_bytes(random_task(backbone, "birds").to_bytes())
    sounds = {name: scene(6, (700, 2, 3)) for name in ("clip", "night", "recordings/a")}
    for label, hz in {"normal": 300, "bearing-fault": 3000}.items():
        sounds |= {f"clips/{label}/{n}": scene(1, (hz + n, 0, 0.5), seed=n) for n in range(5)}
    for name, samples in sounds.items():
        (path := home / f"{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(wav(samples))
    return home


@pytest.fixture(scope="module")
def address(home, backbone):
    with Server(home / defaults.STORE, "--backbone", backbone.folder) as server:
        for task in "esc50", "keywords":
            file = random_task(backbone, task, labels=["dog", "yes"])
            Client(server.url, token=TOKEN).publish(file.to_bytes())
        yield server.url.removeprefix("http://")


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(home, address, backbone, language, code):
    code = code.replace('Local("', f'Local(backbone={str(backbone.folder)!r}, store="')
    code = re.sub(r"(localhost|127\.0\.0\.1):8000", address, code).replace("curl ", "curl --fail ")
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"AURICLE_ADMIN_TOKEN": TOKEN, "AURICLE_BACKBONE": str(backbone.folder)}
    # So that an example which would fetch a real backbone fails.
    settings |= {
        "HF_ENDPOINT": f"http://{address}/no-models",
        "HF_HUB_CACHE": str(home / "no-models"),
    }
    done = subprocess.run(
        ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code],
        cwd=home,
        env=os.environ | settings | {"PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], anchor

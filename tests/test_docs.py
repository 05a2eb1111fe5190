"""Runs the reference's examples, on the tiny backbone under the real one's name."""

import re
import shlex

import pytest
from typer.main import get_command

from auricle import Client, defaults
from auricle_cli.main import app
from tests.makers import random_task, scene, wav
from tests.manual import FENCED, ROOT, assert_shows, examples, run
from tests.servers import TOKEN, Server

REFERENCE = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*REFERENCE, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/guides/*.md"))]
EXAMPLES = [
    pytest.param(example, id=f"{page.stem}-{number}")
    for page in REFERENCE
    for number, example in enumerate(examples(page))
    if example.runs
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
def url(home, backbone):
    with Server(home / defaults.STORE, "--backbone", backbone.folder) as server:
        for task in "esc50", "keywords":
            file = random_task(backbone, task, labels=["dog", "yes"])
            Client(server.url, token=TOKEN).publish(file.to_bytes())
        yield server.url


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs(home, url, backbone, example):
    tiny = f"backbone={str(backbone.folder)!r}"
    code = example.code.replace('Local("', f'Local({tiny}, store="')
    code = code.replace('auricle.train("', f'auricle.train({tiny}, data="')
    # So that an example which would fetch a real backbone fails.
    no_models = {"HF_ENDPOINT": f"{url}/no-models", "HF_HUB_CACHE": str(home / "no-models")}

    printed = run(
        example._replace(code=code), home, url, AURICLE_BACKBONE=str(backbone.folder), **no_models
    )

    if example.shown:
        assert_shows(example.shown, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_and_flag_exists(page):
    """Also in the prose, and in the examples that need more than a test has."""
    code = "".join(x.code for x in examples(page) if x.language == "sh")
    quoted = re.findall(r"`auricle ([a-z][^`]*)`", page.read_text())
    for line in [*re.findall(r"^auricle (.*)", code, re.M), *quoted]:
        command, words = get_command(app), shlex.split(line)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for x in command.params for flag in x.opts + x.secondary_opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_example_hides_from_the_tests_by_its_indent(page):
    assert not re.findall(r"^ {4}.*", FENCED.sub("", page.read_text()), re.M)


@pytest.mark.parametrize(
    "printed", ["6.0 no 100.0%", "6.3 yes 100.0%", "6.0 yes 99.9%", "6.0 yes 100.0%\n9.0 yes"]
)
def test_another_result_than_the_one_shown_is_noticed(printed):
    assert_shows("6.0 ... 100.0%", "6.1\tyes\t100.0%")
    with pytest.raises(AssertionError):
        assert_shows("6.0 yes 100.0%", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], anchor

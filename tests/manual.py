"""Reads the docs' examples, and runs them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.servers import COMMAND, TOKEN

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r"^```(\w*)( needs=\w+)?\n(.*?)^```\n", re.M | re.S)
_DECIMAL = r"\d+\.\d+(?![\d%])"
_NEAR_SCORE, _NEAR_SECONDS = 0.1, 0.25  # as CPUs' arithmetic differs


class Example(NamedTuple):
    language: str
    code: str
    shown: str | None  # the output that the page gives straight after it
    runs: bool  # unless it is marked as needing something, such as `sh needs=docker`


def examples(page):
    text = page.read_text()
    for block in FENCED.finditer(text):
        language, needs, code = block.groups()
        if language in ("sh", "python"):
            after = FENCED.match(text, block.end() + 1)
            shown = after[3] if after and after[1] == "text" else None
            yield Example(language, code, shown, not needs)


def run(example, folder, url=None, **settings):
    """Returns its standard output. `url` stands in for the local server."""
    code = example.code.replace("curl ", "curl --fail ")
    if url:
        code = re.sub(r"(localhost|127\.0\.0\.1):8000", url.removeprefix("http://"), code)
        code = re.sub(r"\bauricle (tasks|keys) ", rf"AURICLE_URL={url} \g<0>", code)
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    settings |= {"PATH": path, "AURICLE_ADMIN_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        ["sh", "-ec", code] if example.language == "sh" else [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_shows(shown, printed):
    """All of the output must match. `...` is any text, and scores and times need only be near."""
    pattern = ""
    for piece in re.split(rf"(\s*\.\.\.\s*|\s+|{_DECIMAL})", shown.strip()):
        if piece.strip() == "...":
            pattern += ".*"
        elif re.fullmatch(_DECIMAL, piece):
            pattern += r"(\d+\.\d+)"
        else:
            pattern += r"\s+" if piece.isspace() else re.escape(piece)
    found = re.fullmatch(pattern, printed.strip(), re.S)
    assert found, f"The page shows:\n{shown}\nThe command printed:\n{printed}"
    numbers = map(float, re.findall(_DECIMAL, shown))
    expected = [pytest.approx(x, abs=_NEAR_SCORE if x <= 1 else _NEAR_SECONDS) for x in numbers]
    assert list(map(float, found.groups())) == expected, printed

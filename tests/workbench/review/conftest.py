import csv
import re
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.makers import scene, wav
from tests.servers import COMMAND, wait_until

HIGH_HZ, LOW_HZ = 3000, 500
NAMES = "<i>dawn.wav", "=dusk.wav"  # what a page or a spreadsheet would run
# In each recording, a high beep and a low one take turns.
BEEPS = [(LOW_HZ if n % 2 else HIGH_HZ, 2 + 4 * n, 2.5 + 4 * n) for n in range(20)]


def hertz_in(start_s, end_s):
    return next((hz for hz, start, end in BEEPS if start_s < end and start < end_s), None)


class Review:
    """A real `auricle review` process on a free port."""

    def __init__(self, folder, *flags):
        self.table, self._log = folder / "labels.csv", tempfile.NamedTemporaryFile("a+")  # noqa: SIM115
        command = [COMMAND, "review", *map(str, flags)]
        self.process = subprocess.Popen(command, cwd=folder, stdout=self._log, stderr=self._log)

    def wait(self):
        wait_until(lambda: "Review at" in self.log or self.process.poll() is not None, 300)
        ready = re.search(r"Review at (\S+)", self.log)
        assert ready, self.log
        self.url = ready[1]
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def rows(self):
        return list(csv.DictReader(self.table.read_text("utf-8-sig").splitlines()))

    def get(self, path, **query):
        return self.http.get(f"api/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        reply = self.http.post(f"api/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def settled(self):
        """The state, once the work in the background has ended or failed."""
        wait_until(lambda: all(job["error"] for job in self.get("state")["jobs"]), 300)
        return self.get("state")


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for seed, name in enumerate(NAMES):
        (folder / name).write_bytes(wav(scene(82, *BEEPS, seed=seed)))
    return folder


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "beep.wav"
    path.write_bytes(wav(scene(0.8, (HIGH_HZ, 0.15, 0.65), seed=9)))
    return path


@pytest.fixture
def start_review(whisper, tmp_path, tmp_path_factory):
    started, index = [], tmp_path_factory.getbasetemp() / "review-index"

    def start(*flags):
        started.append(Review(tmp_path, "--backbone", whisper.folder, "--index", index, *flags))
        return started[-1].wait()

    yield start
    for review in started:
        review.kill()

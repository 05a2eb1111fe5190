"""What a section is given. It is a function from a `Bench` to the rows of a table."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from auricle import Client
from auricle.audio.front_end import Floats
from auricle.backbones.find import Backbones
from auricle.defaults import cache_folder
from auricle.engine.engine import Engine
from auricle.model.profile import Purpose
from auricle.task.file import TaskFile
from benchmarks.harness.audio import RATE, read
from benchmarks.harness.data import Data
from benchmarks.harness.peer import peer
from benchmarks.harness.synthetic import write_data
from benchmarks.harness.tasks import SHIPPED, make_store, shipped, untrained, vit_b_branch
from benchmarks.harness.timing import Call, in_turns
from tests.makers import noise, tone
from tests.servers import TOKEN, Server

RESULTS = Path(__file__).parents[1] / "results"
CACHE = cache_folder()

Rows = Iterator[dict[str, Any]]
Section = Callable[["Bench"], Rows]


class Bench(ExitStack):
    """What it starts is shared by the sections that it runs, and stopped when it exits."""

    scratch: Path  # an empty folder for the section that is running

    def __init__(self, data: Path | None, command: Sequence[str], *, tiny: bool) -> None:
        super().__init__()
        self.command, self.tiny = command, tiny
        self._shared = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._data = write_data(self._shared / "data") if tiny else data
        self.kept = self._shared if tiny else RESULTS  # for files that a later run can use
        self.kept.mkdir(exist_ok=True)

    def run(self, section: Section) -> list[dict[str, Any]]:
        with tempfile.TemporaryDirectory() as scratch:
            self.scratch = Path(scratch)
            return list(section(self))

    def size[T](self, full: T, tiny: T) -> T:
        return tiny if self.tiny else full

    @property
    def has_data(self) -> bool:
        return self._data is not None

    @property
    def data(self) -> Data:
        assert self._data, "a section that needs data is not run without it"
        return Data(self._data)

    @cached_property
    def server(self) -> Server:
        """Has the shipped tasks, which must stay live. A section may publish under other IDs."""
        store = make_store(self._shared / "store", {task: shipped(task) for task in SHIPPED})
        return self.enter_context(Server(store))

    @cached_property
    def client(self) -> Client:
        """Of `server`."""
        return self.enter_context(Client(self.server.url, token=TOKEN, retries=0))

    @cached_property
    def engine(self) -> Engine:
        return Engine(Backbones(), "cpu")

    def auricle(self, *arguments: object, env: Mapping[str, str] | None = None) -> str:
        """Run the command to its end, with `env` added to ours, and return what it prints."""
        line = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            line, env={**os.environ, **(env or {})}, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(line)} failed:\n{done.stderr}")
        return done.stdout

    def train(
        self,
        data: Path,
        *flags: object,
        out: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Path:
        out = out or self.scratch / "bench.safetensors"
        self.auricle("train", data, "--task", "bench", "--out", out, *flags, env=env)
        return out

    def evaluate(self, file: Path, data: Path, *flags: object) -> dict[str, Any]:
        return json.loads(self.auricle("eval", file, data, "--json", *flags))

    def empty_cache(self) -> dict[str, str]:
        """Variables under which a command finds nothing cached. A tiny run keeps its graphs."""
        cache = Path(tempfile.mkdtemp(dir=self.scratch))
        if self.tiny:
            (CACHE / "graphs").mkdir(parents=True, exist_ok=True)
            (cache / "graphs").symlink_to(CACHE / "graphs")
        return {"AURICLE_CACHE": str(cache)}

    def in_turns(
        self, calls: Mapping[str, Call], rounds: int = 10, turn_ms: float = 200
    ) -> dict[str, list[float]]:
        return in_turns(calls, self.size(rounds, 1), self.size(turn_ms, 0))

    def sounds(self, seconds: float, count: int = 20) -> list[Floats]:
        """Clips of ESC-50's fold 5, repeated or cut to length. Without the data, tones in noise."""
        if self.has_data:
            fold = self.data.folds(5)
            clips = [read(fold[i * len(fold) // count].path) for i in range(count)]
        else:
            clips = [tone(200 * (i + 1), 5) + noise(5, seed=i) for i in range(count)]
        # From the peak on, so that no cut is digital silence, which would run no graph.
        return [np.resize(np.roll(x, -x.argmax()), round(seconds * RATE)) for x in clips]

    def vit_b_task(self, profile: Purpose, seconds: int) -> TaskFile:
        """An untrained adapter, which takes the same time. A tiny run borrows a shipped graph."""
        if self.tiny:
            return untrained(self.engine, shipped("keywords").manifest.branches[0])
        return untrained(self.engine, vit_b_branch(profile, seconds))

    def peer(self, frames: int, stride: int = 10, blocks: int = 12) -> Call:
        """Its model call. A tiny run has one small stand-in for every shape."""
        return peer(self.kept / "peers", *self.size((frames, stride, blocks, 768), (32, 16, 1, 24)))

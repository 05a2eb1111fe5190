"""Many clients, many tasks and long recordings."""

import re
import subprocess
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from auricle import Client
from auricle.audio.floor import HOPS
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.store.store import Store
from auricle.task.file import TaskFile
from benchmarks.harness.audio import RATE, faint_noise
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import (
    shipped,
    variant,
)
from benchmarks.harness.timing import spread, timed
from tests.makers import wav
from tests.servers import COMMAND, TOKEN, Server

_DISTINCT = 100


def load(bench: Bench) -> Rows:
    """5 s WAVs, spread over 1 or 100 distinct tasks. The three loads take turns."""
    clips = [wav(sound) for sound in bench.sounds(5)]
    for profile, file, turn in ("fast", shipped("esc50"), 200), ("paper", bench.paper_task(5), 48):
        with Server(_store(bench.scratch / f"load-{profile}", file, _DISTINCT)) as server:
            _drive(server, clips, 8, _DISTINCT, _DISTINCT)
            runs: dict[tuple[int, int], list] = {(1, 1): [], (8, 1): [], (8, _DISTINCT): []}
            for first in range(0, 3 * turn, turn):
                for shape, results in runs.items():
                    results.append(_drive(server, clips, *shape, turn, first))
            for (clients, tasks), results in runs.items():
                yield {
                    "profile": profile,
                    "clients": clients,
                    "tasks": tasks,
                    "requests/s": median(rate for rate, _ in results),
                    **spread([ms for _, times in results for ms in times]),
                    "peak MB": _peak_mb(server),
                }


def start(bench: Bench) -> Rows:
    """From launch to ready, a task's first request, and a publish. 1,000 tasks share 100 files."""
    file, clip = shipped("esc50"), wav(bench.sounds(5, 1)[0])
    stores = {n: _store(bench.scratch / f"start-{n}", file, n) for n in (1, 1000)}

    def launch(tasks: int, **env: str) -> float:
        begun = time.perf_counter()
        with Server(stores[tasks], env=env):
            return 1000 * (time.perf_counter() - begun)

    cold = launch(1, AURICLE_CACHE=str(bench.scratch / "no-graphs"))
    yield {"what": "start, no graph cached", "median ms": cold}
    times = np.array([[launch(tasks) for tasks in stores] for _ in range(6)])[1:]
    for tasks, each in zip(stores, times.T, strict=True):
        yield {"what": f"start, {tasks} in the store", "median ms": median(each)}
    with Server(stores[1000]) as server:
        post = partial(Connection(server.url).classify, clip)
        for what in "a task's first request", "its second":
            each = [timed(partial(post, f"task-{i}")) for i in range(1, _DISTINCT)]
            yield {"what": what, "median ms": median(each)}
        publish = Client(server.url, token=TOKEN).publish
        files = (variant(file, _DISTINCT + i) for i in range(10))
        yield {"what": "publish", "median ms": median(timed(partial(publish, x)) for x in files)}


def long(bench: Bench) -> Rows:
    """One 16 kHz recording to `esc50`, each on a server of its own, and its model calls alone."""
    minute, file = np.concatenate(bench.sounds(5, 12)), shipped("esc50")
    quiet = faint_noise(60, 0, -60, np.random.default_rng(0))
    quiet[: 5 * RATE] += minute[: 5 * RATE]
    engine = Engine(Backbones(bench.backbone), "cpu")
    row = Row(
        file.manifest.front_end.spectrogram(minute[: 5 * RATE]),
        engine.load(file).branches[0].weights,
    )

    def model_s(rows: int) -> float:
        run = partial(engine.run, file.manifest.graph, [row] * rows)
        return np.mean([timed(run) for _ in range(150)]) / rows / 1000

    def stream(client: Client, audio: bytes) -> None:
        tenths = (audio[at : at + RATE // 5] for at in range(44, len(audio), RATE // 5))
        deque(client.stream(tenths, "esc50", sample_rate=RATE), 0)

    # With keep_steady every window is a model call, so that the calls can be counted.
    every = partial(Client.detect, task="esc50", keep_steady=True)
    for name, call, samples, per_window, rows in [
        ("/classify", partial(Client.classify, task="esc50"), minute, 1, engine.device.max_batch),
        ("/detect", every, minute, HOPS, engine.device.max_batch),
        ("/detect, a sound a minute", partial(Client.detect, task="esc50"), quiet, None, 1),
        ("/stream, 0.1 s chunks", stream, minute, HOPS, 1),
    ]:
        for minutes in 6, 60:
            audio = wav(np.tile(samples, minutes))
            with Server(bench.scratch / "long") as server, Client(server.url) as client:
                before, seconds = model_s(rows), timed(partial(call, client, audio)) / 1000
                calls_s = per_window and 12 * minutes * per_window * (before + model_s(rows)) / 2
                yield {
                    "route": name,
                    "minutes": minutes,
                    "s": seconds,
                    "x its model calls": calls_s and seconds / calls_s,
                    "peak MB": _peak_mb(server),
                }


def folder(bench: Bench) -> Rows:
    """`auricle classify` on 2,000 WAVs of 5 s, start-up included, against the server's best."""
    clips, path = [wav(sound) for sound in bench.sounds(5)], bench.scratch / "clips"
    path.mkdir()
    for i in range(2000):
        (path / f"{i}.wav").write_bytes(clips[i % len(clips)])
    with Server(store := _store(bench.scratch / "folder", shipped("esc50"), 1)) as server:
        peak = max(_drive(server, clips, clients, 1, 400)[0] for clients in (4, 8, 32))
        yield {"run": "/classify, the best of 4, 8 and 32 clients", "files/s": peak}
        for flag, value in ("--url", server.url), ("--store", store):
            line = [COMMAND, "classify", path, "--task", "task-0", "--csv", flag, value]
            rate = 2e6 / timed(partial(subprocess.run, line, check=True, capture_output=True))
            yield {"run": f"auricle classify {flag}", "files/s": rate, "of the best": rate / peak}


def _store(folder: Path, file: TaskFile, tasks: int) -> Path:
    store = Store(folder)
    store.initialise([])
    for number in range(min(tasks, _DISTINCT)):
        data = variant(file, number)
        for task in range(number, tasks, _DISTINCT):
            store.publish(f"task-{task}", data, file.manifest)
    return folder


def _drive(
    server: Server, clips: list[bytes], clients: int, tasks: int, count: int, first: int = 0
) -> tuple[float, list[float]]:
    def client(number: int) -> list[float]:
        post, mine = Connection(server.url).classify, range(first + number, first + count, clients)
        return [timed(partial(post, clips[i % len(clips)], f"task-{i % tasks}")) for i in mine]

    begun = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        times = [ms for each in threads.map(client, range(clients)) for ms in each]
    return count / (time.perf_counter() - begun), times


def _peak_mb(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024

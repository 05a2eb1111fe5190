"""Many clients, many tasks and long recordings."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from auricle import Client
from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.task.file import TaskFile
from benchmarks.harness.audio import RATE, faint_noise
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.data import write_folders
from benchmarks.harness.tasks import (
    SHIPPED,
    describe,
    make_store,
    model_call,
    read_task,
    shipped,
    variant,
)
from benchmarks.harness.timing import spread, timed
from tests.makers import wav
from tests.servers import TOKEN, Server

_DISTINCT = 100
_Run = tuple[float, list[float]]  # requests a second, and each one's ms


def load(bench: Bench) -> Rows:
    """5 s WAVs, spread over 1 or 100 distinct tasks. The three loads take turns."""
    clips, distinct = [wav(sound) for sound in bench.sounds(5)], bench.size(_DISTINCT, 2)
    cases = [("esc50", shipped("esc50"), 200), ("paper", bench.vit_b_task("paper", 5), 48)]
    for name, file, full_turn in cases:
        turn = bench.size(full_turn, 2)
        with Server(_store(bench.scratch / name, file, distinct)) as server:
            _drive(server, clips, 8, distinct, distinct)
            runs: dict[tuple[int, int], list[_Run]] = {(1, 1): [], (8, 1): [], (8, distinct): []}
            for first in range(0, bench.size(3, 1) * turn, turn):
                for shape, results in runs.items():
                    results.append(_drive(server, clips, *shape, turn, first))
            for (clients, tasks), results in runs.items():
                yield {
                    "task": name,
                    "clients": clients,
                    "tasks": tasks,
                    "requests/s": median(rate for rate, _ in results),
                    **spread([ms for _, times in results for ms in times]),
                    "peak MB": _peak_mb(server),
                }


def heads(bench: Bench) -> Rows:
    """One recording through `/classify/many`, to one task with no adapter and to 32 like it.

    The task is `--method linear` on ESC-50's first fold, so its head has a real one's size.
    """
    clips = write_folders(bench.data.folds(1), bench.scratch / "clips")
    file = read_task(bench.train(clips, "--method", "linear"))
    tasks = [f"head-{number}" for number in range(bench.size(32, 2))]
    for number, task in enumerate(tasks):
        bench.client.publish(variant(file, number).to_bytes(), task)

    def classify(audio: bytes, names: Sequence[str]) -> None:
        for outcome in bench.client.classify_many([audio], names):
            if outcome.error:
                raise RuntimeError(outcome.error.message)

    for seconds in bench.size((5, 60, 600), (5,)):
        audio = wav(np.concatenate(bench.sounds(5, seconds // 5)))
        calls = {"one": partial(classify, audio, tasks[:1]), "all": partial(classify, audio, tasks)}
        ms = {name: median(times) for name, times in bench.in_turns(calls, 6).items()}
        yield {
            "model": describe(file),
            "recording s": seconds,
            "1 task, ms": ms["one"],
            f"{len(tasks)} tasks, ms": ms["all"],
            "x one": ms["all"] / ms["one"],
        }


def start(bench: Bench) -> Rows:
    """From launch to ready, a task's first request, and a publish."""
    file, clip, many = shipped("esc50"), wav(bench.sounds(5, 1)[0]), bench.size(1000, 2)
    stores = {n: _store(bench.scratch / f"start-{n}", file, n) for n in (1, many)}

    def launch(tasks: int, **env: str) -> float:
        begun = time.perf_counter()
        with Server(stores[tasks], env=env):
            return 1000 * (time.perf_counter() - begun)

    yield {"what": "start, no graph cached", "median ms": launch(1, **bench.empty_cache())}
    rounds = [{tasks: launch(tasks) for tasks in stores} for _ in range(bench.size(5, 1))]
    for tasks in stores:
        yield {
            "what": f"start, {tasks} in the store",
            "median ms": median(x[tasks] for x in rounds),
        }
    with Server(stores[many]) as server, Client(server.url, token=TOKEN) as client:
        post = partial(Connection(server.url).classify, clip)
        for what in "a task's first request", "its second":
            each = [timed(partial(post, f"task-{i}")) for i in range(1, min(many, _DISTINCT))]
            yield {"what": what, "median ms": median(each)}
        files = (variant(file, many + i).to_bytes() for i in range(bench.size(10, 1)))
        yield {
            "what": "publish",
            "median ms": median(timed(partial(client.publish, x)) for x in files),
        }


def long(bench: Bench) -> Rows:
    """One 16 kHz recording to `esc50`, each on a server of its own, and its model calls alone."""
    minute, file = np.concatenate(bench.sounds(5, 12)), shipped("esc50")
    quiet = faint_noise(60, 0, -60, np.random.default_rng(0))
    quiet[: 5 * RATE] += minute[: 5 * RATE]
    store = make_store(bench.scratch / "store", {"esc50": file})
    batch = bench.engine.device.max_batch

    def window_s(rows: int) -> float:
        run = model_call(bench.engine, file, minute, rows)
        return mean(timed(run) for _ in range(bench.size(150, 1))) / rows / 1000

    def stream(client: Client, audio: bytes) -> None:
        tenths = (audio[at : at + RATE // 5] for at in range(44, len(audio), RATE // 5))
        deque(client.stream(tenths, "esc50", sample_rate=RATE), 0)

    # With keep_steady every window is a model call, so that the calls can be counted.
    every = partial(Client.detect, task="esc50", keep_steady=True)
    cases: list[tuple[str, Callable[[Client, bytes], object], Floats, int | None, int]] = [
        ("/classify", partial(Client.classify, task="esc50"), minute, 1, batch),
        ("/detect", every, minute, HOPS, batch),
        ("/detect, a sound a minute", partial(Client.detect, task="esc50"), quiet, None, 1),
        ("/stream, 0.1 s chunks", stream, minute, HOPS, 1),
    ]
    for name, call, samples, per_window, rows in cases:
        for length_s in bench.size((360, 3600), (6,)):
            audio = wav(np.resize(samples, length_s * RATE))
            own = nullcontext(bench.server) if bench.tiny else Server(store)
            with own as server, Client(server.url) as client:
                before, seconds = window_s(rows), timed(partial(call, client, audio)) / 1000
                windows = length_s / file.manifest.front_end.window_s
                calls_s = per_window and windows * per_window * (before + window_s(rows)) / 2
                yield {
                    "route": name,
                    "minutes": length_s / 60,
                    "s": seconds,
                    "x its model calls": calls_s and seconds / calls_s,
                    "peak MB": _peak_mb(server),
                }


def folder(bench: Bench) -> Rows:
    """`auricle classify` on 2,000 WAVs of 5 s, start-up included, against the server's best."""
    clips, count = [wav(sound) for sound in bench.sounds(5)], bench.size(2000, 5)
    (path := bench.scratch / "clips").mkdir()
    for i in range(count):
        (path / f"{i}.wav").write_bytes(clips[i % len(clips)])
    bench.client.publish(SHIPPED["esc50"], "task-0")
    server = bench.server
    peak = max(_drive(server, clips, clients, 1, count // 5)[0] for clients in (4, 8, 32))
    yield {"run": "/classify, the best of 4, 8 and 32 clients", "files/s": peak}
    for flag, value in ("--url", server.url), ("--store", server.store):
        run = partial(bench.auricle, "classify", path, "--task", "task-0", "--csv", flag, value)
        rate = 1000 * count / timed(run)
        yield {"run": f"auricle classify {flag}", "files/s": rate, "of the best": rate / peak}


def _store(folder: Path, file: TaskFile, tasks: int) -> str:
    return make_store(folder, {f"task-{number}": variant(file, number) for number in range(tasks)})


def _drive(
    server: Server, clips: list[bytes], clients: int, tasks: int, count: int, first: int = 0
) -> _Run:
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

"""Many clients, many tasks and long recordings."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from auricle import Client
from auricle.store.store import Store
from auricle.store.task_file import TaskFile
from benchmarks.harness import Bench, Connection, peak_mb, shipped, spread, timed, variant
from tests.makers import wav
from tests.servers import TOKEN, Server

_DISTINCT = 100


def load(bench: Bench) -> Iterator[dict]:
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
                    "peak MB": peak_mb(server),
                }


def start(bench: Bench) -> Iterator[dict]:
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
        post = partial(Connection(server).classify, clip)
        for what in "a task's first request", "its second":
            each = [timed(partial(post, f"task-{i}")) for i in range(1, _DISTINCT)]
            yield {"what": what, "median ms": median(each)}
        publish = Client(server.url, token=TOKEN).publish
        files = (variant(file, _DISTINCT + i) for i in range(10))
        yield {"what": "publish", "median ms": median(timed(partial(publish, x)) for x in files)}


def long(bench: Bench) -> Iterator[dict]:
    """One 16 kHz WAV to `esc50`, each on a server of its own."""
    minute = np.concatenate(bench.sounds(5, 12))
    for minutes in 6, 60:
        audio = wav(np.tile(minute, minutes))
        with Server(bench.scratch / "long") as server:
            post = partial(Connection(server).classify, audio, "esc50")
            seconds = median(timed(post) for _ in range(3)) / 1000
            yield {"minutes": minutes, "s": seconds, "peak MB": peak_mb(server)}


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
        post, mine = Connection(server).classify, range(first + number, first + count, clients)
        return [timed(partial(post, clips[i % len(clips)], f"task-{i % tasks}")) for i in mine]

    begun = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        times = [ms for each in threads.map(client, range(clients)) for ms in each]
    return count / (time.perf_counter() - begun), times

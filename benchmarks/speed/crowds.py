"""Many live streams, and a short request beside loads that could hold it up."""

import asyncio
import random
import resource
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from auricle.engine.openvino.precision import int8_is_exact
from benchmarks.harness.audio import RATE, encode, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.callers import Caller, Listened, calling, idling, listen, posting
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import SHIPPED, make_store, shipped
from benchmarks.harness.timing import over, timed
from tests.makers import wav
from tests.servers import ADMIN, Server, wait_until

_LATE_S = 1
_OPEN_FILES = 1024


def streams(bench: Bench) -> Rows:
    """Live `keywords` streams of read speech, in 0.1 s chunks. All open within one second.

    The bar is 25, or 60 with VNNI, each under 1 s behind. At twice that, none may be silently late.
    """
    bar, seconds = bench.size((60 if int8_is_exact() else 25, 48), (1, 2))
    for count in bar, 2 * bar:
        yield live_streams(bench, bench.server, count, seconds)


def live_streams(bench: Bench, server: Server, count: int, seconds: int) -> dict[str, Any]:
    speech = np.concatenate([read(path) for path in bench.data.held_out_speech()])
    cuts = (np.roll(speech, -n * len(speech) // count) for n in range(count))
    audio = [wav(np.resize(cut, seconds * RATE))[44:] for cut in cuts]

    async def together() -> list[Listened]:
        each = (listen(server.url, pcm, n / count, _LATE_S) for n, pcm in enumerate(audio))
        return await asyncio.gather(*each)

    before, heard, after = _metrics(server), asyncio.run(together()), _metrics(server)
    rows, passes = (after[x] - before[x] for x in ("batch_size_sum", "batch_size_count"))
    lags_s = [lag_s for stream in heard for lag_s in stream.lags_s]
    return {
        "streams": count,
        "refused": sum(x.refused for x in heard),
        "always under 1 s": sum(bool(x.lags_s) and max(x.lags_s) < _LATE_S for x in heard),
        "told": sum(x.told for x in heard),
        "silently late": sum(x.silently_late for x in heard),
        "median lag s": median(lags_s),
        "worst lag s": max(lags_s),
        "windows a pass": rows / passes,
    }


def beside(bench: Bench) -> Rows:
    """A 1 s WAV to `keywords`, at random moments: alone, and then beside each load.

    The bar is no refusal, and at most twice the median. The heavy loads are on `esc50`, and the
    server may open 1,024 files.
    """
    store = make_store(bench.scratch / "store", {task: shipped(task) for task in SHIPPED})
    with Server(store) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
        for name, (caller, count) in loads(bench, server.url).items():
            yield {"load": name, **probed(bench, server, caller, bench.size(count, 1))}
        graphs_mb = int(_metrics(server)["graph_bytes"] / 2**20)
    with Server(store, "--graph-cache-mb", graphs_mb - 1) as server:  # one graph too few
        clip = wav(bench.sounds(5, 1)[0])
        reloads = posting(httpx.Request("POST", f"{server.url}/classify?task=esc50", content=clip))
        yield {"load": "graphs that are compiled again", **probed(bench, server, reloads, 1)}
    store = make_store(bench.scratch / "other", {"keywords": shipped("keywords")})
    with Server(store, env=bench.empty_cache()) as server:
        file = SHIPPED["esc50"].read_bytes()
        publish = httpx.Request("POST", f"{server.url}/tasks", content=file, headers=ADMIN)
        exports = posting(publish, once=True)
        yield {"load": "a publish with new graphs", **probed(bench, server, exports, 1)}


def loads(bench: Bench, url: str) -> dict[str, tuple[Caller, int]]:
    clips = [wav(sound) for sound in bench.sounds(5, bench.size(64, 2))]
    silence = encode(np.zeros(bench.size(3600, 60) * RATE, np.float32), "flac", "flac", RATE)
    short = httpx.Request("POST", f"{url}/classify?task=keywords", content=clips[0])
    long = httpx.Request("POST", f"{url}/classify?task=esc50", content=silence)
    files = [("file", clip) for clip in clips]
    batch = httpx.Request("POST", f"{url}/classify/many?task=esc50", files=files)
    return {
        "96 idle streams": (idling(url), 96),
        "96 streams of empty messages": (idling(url, empty_every_s=0.5), 96),
        "130 stalled uploads": (posting(short, stall=True), 130),
        "24 silent one-hour FLACs": (posting(long), 24),
        "20 batches of 64 files": (posting(batch), 20),
    }


def probed(
    bench: Bench, server: Server, caller: Caller, count: int, probes: int = 200
) -> dict[str, Any]:
    connection, failures = Connection(server.url), list[RuntimeError]()

    def classify(clip: bytes) -> None:
        try:
            connection.classify(clip, "keywords")
        except RuntimeError as error:
            failures.append(error)

    probe = over(classify, [wav(sound) for sound in bench.sounds(1, bench.size(20, 1))])
    probes = bench.size(probes, 2)
    wait_until(lambda: not _metrics(server)["queue_depth"])
    probe()
    alone = _at_random_moments(probe, probes)
    before, start = _metrics(server), time.monotonic()
    with calling(caller, count) as outcomes:
        time.sleep(bench.size(1, 0.1))  # while its callers connect
        loaded = _at_random_moments(probe, probes)
        after, seconds = _metrics(server), time.monotonic() - start
    return {
        "alone ms": median(alone),
        "beside it ms": median(loaded),
        "x alone": median(loaded) / median(alone),
        "p90 ms": float(np.percentile(loaded, 90)),
        "refused or failed": len(failures),
        "the load's replies": ", ".join(f"{n} x {what}" for what, n in outcomes.items()),
        "it still holds": sum(after[x] for x in ("queue_depth", "streams", "uploads")),
        "its windows/s": (after["batch_size_sum"] - before["batch_size_sum"] - probes) / seconds,
        "graphs made": after["graph_loads_total"] - before["graph_loads_total"],
    }


def _at_random_moments(call: Callable[[], object], count: int) -> list[float]:
    """One straight after another would find the server already turned to them."""
    times = []
    for _ in range(count):
        time.sleep(random.uniform(0.01, 0.07))
        times.append(timed(call))
    return times


def _metrics(server: Server) -> dict[str, float]:
    text = httpx.get(f"{server.url}/metrics", trust_env=False, timeout=60).text
    samples = (x for family in text_string_to_metric_families(text) for x in family.samples)
    return {x.name.removeprefix("auricle_"): x.value for x in samples if not x.labels}

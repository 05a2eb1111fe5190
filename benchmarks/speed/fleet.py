"""Several servers on one bucket. These need the extras `s3` and `ray`, and `weed` on PATH."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

from huggingface_hub.constants import HF_HUB_CACHE

from auricle import AuricleError, Client
from auricle.errors import Unauthorized
from benchmarks.harness.bench import CACHE, Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import (
    make_store,
    shipped,
    variant,
)
from benchmarks.harness.timing import spread, timed
from tests.fleets import Fleet, load
from tests.makers import random_standalone, wav
from tests.s3 import Seaweed
from tests.servers import TOKEN, Server, program, wait_until

Caller = partial(Client, retries=0)  # so that no failure is hidden


def s3(bench: Bench) -> Rows:
    """Two servers on one bucket of a SeaweedFS on loopback, which holds 1,000 tasks."""
    file, clip = shipped("esc50"), wav(bench.sounds(5, 1)[0])
    with _bucket(bench) as (seaweed, url):
        others = [f"task-{number}" for number in range(bench.size(999, 1))]
        make_store(url, {"esc50": file} | dict.fromkeys(others, random_standalone()))
        with Server(url) as one:
            begun = time.perf_counter()
            with Server(url) as two:
                yield _row("start", [1000 * (time.perf_counter() - begun)])
                near, far = Caller(one.url, token=TOKEN), Caller(two.url, token=TOKEN)
                far.classify(clip, "esc50")

                def live(version: int) -> bool:
                    return far.classify(clip, "esc50").version == version

                def refused(holder: Client) -> bool:
                    return isinstance(_error(holder.classify, clip, "esc50"), Unauthorized)

                swaps, revocations = [], []
                for number in range(bench.size(20, 1)):
                    time.sleep(number * 0.037 % 0.5)  # at every phase of the poll
                    version = near.publish(variant(file, number).to_bytes(), "esc50").version
                    swaps.append(_until(live, version))
                yield _row("publish returned -> the other server answers with it", swaps)
                for number in range(bench.size(10, 1)):
                    holder = Caller(two.url, token=near.add_key(f"k{number}", "", ["classify"]).key)
                    _until(lambda client: not refused(client), holder)
                    near.revoke_key(f"k{number}")
                    revocations.append(_until(refused, holder))
                yield _row("key revoked -> the other server refuses it", revocations)
                with seaweed.stopped():
                    calls = [partial(far.classify, clip, "esc50")] * bench.size(300, 2)
                    yield _row("a request while S3 is down", list(map(timed, calls)))
                last = variant(file, len(swaps)).to_bytes()
                back = _until(lambda: not _error(near.publish, last, "esc50"))
                yield _row("S3 is back -> a publish has returned", [back])


def ray(bench: Bench) -> Rows:
    """Two replicas. A 5 s WAV to `esc50`, through Ray's proxy and straight to each, in turns."""
    file, clip = shipped("esc50"), wav(bench.sounds(5, 1)[0])
    caches = {"AURICLE_CACHE": str(CACHE), "HF_HUB_CACHE": HF_HUB_CACHE}  # a fleet has its own HOME
    scaling = {"min_replicas": 2, "max_replicas": 2}
    with (
        _bucket(bench) as (_, url),
        Fleet(make_store(url, {"esc50": file}), "", caches, autoscaling_config=scaling) as fleet,
    ):
        wait_until(lambda: len(fleet.replicas) == 2)
        first, second = fleet.replicas.values()
        urls = {"through Ray": fleet.url, "to one replica": first, "to the other": second}
        posts = {
            what: partial(Connection(url).classify, clip, "esc50") for what, url in urls.items()
        }
        for what, times in bench.in_turns(posts, rounds=20).items():
            yield _row(what, times) | spread(times)
        clients = [Client(url) for url in (first, second)]
        with load(fleet, clip, "esc50", retries=4) as versions:
            version = (
                Client(fleet.url, token=TOKEN).publish(variant(file, 1).to_bytes(), "esc50").version
            )
            swap = _until(
                lambda: all(c.classify(clip, "esc50").version == version for c in clients)
            )
            before = fleet.replicas.keys()
            os.kill(min(before), signal.SIGKILL)
            back = _until(lambda: fleet.replicas.keys() - before)
        yield _row("4 clients: publish returned -> both answer with it", [swap])
        counts = {"answered": len(versions)}
        yield _row("4 clients: kill -9 -> a new replica is warm", [back]) | counts


@contextmanager
def _bucket(bench: Bench) -> Iterator[tuple[Seaweed, str]]:
    with Seaweed(program("weed"), bench.scratch) as seaweed, patch.dict(os.environ, seaweed.env):
        yield seaweed, seaweed.new_store()


def _error(call: Callable[..., object], *arguments: object) -> AuricleError | None:
    try:
        call(*arguments)
    except AuricleError as error:
        return error
    return None


def _until(condition: Callable[..., object], *arguments: object) -> float:
    return timed(lambda: wait_until(partial(condition, *arguments)))


def _row(what: str, times: list[float]) -> dict[str, Any]:
    return {"what": what, "times": len(times), "median ms": median(times), "most ms": max(times)}

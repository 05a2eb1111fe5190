"""What the metrics and the log cost."""

import asyncio
import os
import threading
import time
from functools import partial
from statistics import median

import httpx

from auricle.engine.ticket import Ticket
from auricle.serving.audio_calls import RequestCalls
from auricle.store.store import Store
from auricle_server.request.admission import Admission
from auricle_server.service import Service
from auricle_server.settings import Settings
from auricle_server.telemetry.logs import LogQueue
from auricle_server.telemetry.metrics import Metrics
from auricle_server.telemetry.observer import Observer
from auricle_server.trace import CURRENT
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import (
    shipped,
)
from benchmarks.harness.timing import timed
from tests.makers import wav
from tests.servers import Server

_REQUESTS = 300


def observing(bench: Bench) -> Rows:
    """The ID, the counting and the log, around real requests, which leave the caches cold."""
    settings, clip = Settings(store=str(bench.scratch / "store")), wav(bench.sounds(5, 1)[0])
    service = Service(settings, Store(settings.store))
    runtime, inside, others = service.runtime.result(), [], set(threading.enumerate())
    log = LogQueue("json", os.open(bench.scratch / "log", os.O_WRONLY | os.O_CREAT))
    (writer,) = set(threading.enumerate()) - others

    async def route(scope, receive, send) -> None:
        ticket, trace = Ticket("esc50"), CURRENT.get()
        trace.task, trace.ticket = ticket.task, ticket
        inside.append(timed(partial(RequestCalls(runtime, ticket).classify, clip, ticket.task)))
        await send({"type": "http.response.start", "status": 200, "headers": []})

    async def sent(message) -> None:
        pass

    async def requests() -> list[float]:
        app, added = Observer(route, Metrics(service, Admission(1), log), log), []
        for _ in range(_REQUESTS):
            start = time.perf_counter()
            await app({"type": "http", "headers": []}, None, sent)
            added.append(1000 * (time.perf_counter() - start) - inside[-1])
        return added

    yield {"what": "on the event loop", "ms a request": median(asyncio.run(requests()))}
    log.flush()
    writer_s = time.clock_gettime(time.pthread_getcpuclockid(writer.ident))
    yield {"what": "on the log's thread", "ms a request": 1000 * writer_s / _REQUESTS}


def scrape(bench: Bench) -> Rows:
    """GET /metrics, once each task has had a request."""
    file, store, clip = shipped("keywords"), Store(bench.scratch), wav(bench.sounds(1, 1)[0])
    data, used = file.to_bytes(), 0
    store.initialise([])
    for number in range(1000):
        store.publish(f"task-{number}", data, file.manifest)
    with Server(bench.scratch) as server, httpx.Client(trust_env=False) as http:
        get = partial(http.get, f"{server.url}/metrics")
        for tasks in 1, 1000:
            connection = Connection(server.url)
            for number in range(used, used := tasks):
                connection.classify(clip, f"task-{number}")
            text = get().text
            yield {
                "tasks": tasks,
                "series": sum(not line.startswith("#") for line in text.splitlines()),
                "kB": len(text) // 1000,
                "median ms": median(timed(get) for _ in range(20)),
            }

"""What the metrics and the log cost."""

import asyncio
import os
import threading
import time
from functools import partial
from statistics import median

import httpx
from starlette.types import Message, Receive, Scope, Send

from auricle.engine.ticket import Ticket
from auricle.serving.audio_calls import RequestCalls
from auricle.store.store import Store
from auricle_server.request.admission import Admission
from auricle_server.request.streams import Streams
from auricle_server.service import Service
from auricle_server.settings import Settings
from auricle_server.telemetry.logs import LogQueue
from auricle_server.telemetry.metrics import Metrics
from auricle_server.telemetry.observer import Observer
from auricle_server.trace import CURRENT
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import make_store, shipped
from benchmarks.harness.timing import timed
from tests.makers import wav
from tests.servers import Server


def observing(bench: Bench) -> Rows:
    """The ID, the counting and the log, around real requests, which leave the caches cold."""
    settings = Settings(store=make_store(bench.scratch / "store", {"esc50": shipped("esc50")}))
    clip, count = wav(bench.sounds(5, 1)[0]), bench.size(300, 2)
    service = Service(settings, Store(settings.store))
    runtime, inside, others = service.runtime.result(), [], set(threading.enumerate())
    log = LogQueue("json", os.open(bench.scratch / "log", os.O_WRONLY | os.O_CREAT))
    (writer,) = set(threading.enumerate()) - others

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        ticket, trace = Ticket("esc50"), CURRENT.get()
        trace.task, trace.ticket = ticket.task, ticket
        inside.append(timed(partial(RequestCalls(runtime, ticket).classify, clip, ticket.task)))
        await send({"type": "http.response.start", "status": 200, "headers": []})

    async def sent(message: Message) -> None:
        pass

    async def received() -> Message:
        return {"type": "http.request"}

    async def requests() -> list[float]:
        app, added = Observer(route, Metrics(service, Admission(1), Streams(), log), log), []
        for _ in range(count):
            start = time.perf_counter()
            await app({"type": "http", "headers": []}, received, sent)
            added.append(1000 * (time.perf_counter() - start) - inside[-1])
        return added

    yield {"what": "on the event loop", "ms a request": median(asyncio.run(requests()))}
    log.flush()
    assert writer.ident
    writer_s = time.clock_gettime(time.pthread_getcpuclockid(writer.ident))
    yield {"what": "on the log's thread", "ms a request": 1000 * writer_s / count}


def scrape(bench: Bench) -> Rows:
    """GET /metrics, once each task has had a request."""
    clip, tasks = wav(bench.sounds(1, 1)[0]), [f"task-{i}" for i in range(bench.size(1000, 2))]
    store = make_store(bench.scratch, dict.fromkeys(tasks, shipped("keywords")))
    with Server(store) as server, httpx.Client(trust_env=False) as http:
        get = partial(http.get, f"{server.url}/metrics")
        for used in 1, len(tasks):
            connection = Connection(server.url)
            for task in tasks[:used]:
                connection.classify(clip, task)
            text = get().raise_for_status().text
            yield {
                "tasks": used,
                "series": sum(not line.startswith("#") for line in text.splitlines()),
                "kB": len(text) // 1000,
                "median ms": median(timed(get) for _ in range(20)),
            }

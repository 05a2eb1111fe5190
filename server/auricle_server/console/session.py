"""One console's recording, which the server keeps for as long as the socket that brought it.

It has no name or address, so no other caller can ask for it. Behind a load balancer, every job
reaches the server that has it.
"""

import asyncio
import json
import logging
import time
from contextlib import ExitStack, suppress
from typing import IO, Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel
from starlette.requests import HTTPConnection
from starlette.websockets import WebSocketDisconnected

from auricle.api.replies import problem
from auricle.engine.ticket import Ticket
from auricle.errors import AuricleError, BadRequest, Busy, TooSlow
from auricle_server.console.jobs import Jobs
from auricle_server.console.messages import Analysis, Cancel, Job, Message, Signed, Start
from auricle_server.console.spool import Spool, Spools
from auricle_server.errors import record
from auricle_server.request.intake import Intake
from auricle_server.request.uploads import IDLE_S, deadline, parsed
from auricle_server.telemetry.metrics import Metrics
from auricle_server.trace import CURRENT, Trace

EXPIRY_S = 600  # with no job
MAX_JOBS = 8  # at once
_TICK_S = 0.25
_GONE = WebSocketDisconnect, WebSocketDisconnected
_VIEWING = "(console)"  # takes a share of the queue, as a task does

_log = logging.getLogger("auricle")


class Session:
    def __init__(self, socket: WebSocket, intake: Intake, metrics: Metrics, spools: Spools) -> None:
        self._socket, self._intake, self._metrics, self._spools = socket, intake, metrics, spools
        self._running: dict[int, asyncio.Task[None]] = {}  # by the job's ID
        self._cancelled: set[int] = set()
        self._expiry = asyncio.timeout(None)

    async def run(self) -> None:
        await self._socket.accept()
        with suppress(*_GONE):
            try:
                await self._hold()
            except AuricleError as error:
                record(error)
                await self._send(_failure(0, error))
            await self._socket.close()

    async def _hold(self) -> None:
        try:
            async with asyncio.timeout(IDLE_S):
                start = await self._receive(Start)
            caller = self._intake.gate.caller(self._as_request(start), "classify")
            with self._spools.reserve(caller.name, start.size) as spool:
                await self._upload(spool)
                await self._serve(Jobs(spool))
        except TimeoutError:
            raise TooSlow("The upload paused, or was too slow. Send it again.") from None

    async def _upload(self, spool: Spool) -> None:
        start = asyncio.get_running_loop().time()
        await self._send({"id": 0})
        while spool.written < spool.size:
            async with asyncio.timeout_at(deadline(start, spool.written)):
                data = await self._next("bytes")
            await asyncio.to_thread(spool.append, data)
            await self._send({"id": 0})

    async def _serve(self, jobs: Jobs) -> None:
        try:
            with suppress(TimeoutError):
                async with self._expiry:
                    self._renew()
                    while True:
                        await self._take((await self._receive(Message)).root, jobs)
        finally:
            self._expiry = asyncio.timeout(None)
            jobs.viewing.abandoned = True
            if self._running:  # its room is not free until they have stopped
                await asyncio.wait(self._running.values())
            jobs.close()

    async def _take(self, job: Job | Cancel, jobs: Jobs) -> None:
        if isinstance(job, Cancel):
            self._cancelled |= {job.id} & self._running.keys()
            return
        self._intake.gate.caller(self._as_request(job), "classify")  # it may have been revoked
        if job.id in self._running:
            raise BadRequest(f"The job {job.id} is already running.")
        if len(self._running) >= MAX_JOBS:
            error = Busy("The server is still working for this page. Try again shortly.")
            await self._send(_failure(job.id, error))
            return

        def ended(_: object) -> None:
            del self._running[job.id]
            self._cancelled.discard(job.id)
            if not jobs.viewing.abandoned:
                self._renew()

        self._running[job.id] = asyncio.create_task(self._answer(job, jobs))
        self._running[job.id].add_done_callback(ended)
        self._renew()

    def _renew(self) -> None:
        now = asyncio.get_running_loop().time()
        if not self._expiry.expired():
            self._expiry.reschedule(None if self._running else now + EXPIRY_S)

    async def _answer(self, job: Job, jobs: Jobs) -> None:
        """The metrics count each job as a request."""
        start, trace = time.perf_counter(), Trace(CURRENT.get().id)
        CURRENT.set(trace)
        reply: str | bytes | dict[str, Any]
        try:
            reply = await self._work(job, jobs)
            trace.status = 200
        except AuricleError as error:
            record(error)
            reply = _failure(job.id, error)
        except Exception:
            _log.exception("A job of the console failed.")
            message = "The server failed. Its log has the cause."
            reply = {"id": job.id, "error": {"code": "internal", "message": message}}
        self._metrics.count(f"console_{job.job}", trace, time.perf_counter() - start)
        await self._send(reply)

    async def _work(self, job: Job, jobs: Jobs) -> str | bytes:
        intake, file = self._intake, jobs.spool.open()
        with ExitStack() as stack:
            if isinstance(job, Analysis):
                admitted = intake.admit(self._as_request(job), [job.task], job.version)
                ticket = stack.enter_context(admitted)
            else:
                ticket = Ticket()
                stack.enter_context(intake.admission.place(_VIEWING))
            stack.callback(asyncio.create_task(self._watch(job, jobs, ticket, file)).cancel)
            return await intake.service.call(lambda runtime: jobs.run(job, runtime, ticket, file))

    async def _watch(self, job: Job, jobs: Jobs, ticket: Ticket, file: IO[bytes]) -> None:
        while not (jobs.viewing.abandoned or job.id in self._cancelled):
            await asyncio.sleep(_TICK_S)
            await self._send({"id": job.id, "progress": file.tell() / max(jobs.spool.size, 1)})
        ticket.abandoned = True

    def _as_request(self, message: Signed) -> HTTPConnection:
        header = b"authorization", f"Bearer {message.key}".encode()
        return HTTPConnection({"type": "websocket", "headers": [header]})

    async def _receive[M: BaseModel](self, model: type[M]) -> M:
        return parsed(model, (await self._next("text")).encode())

    async def _next(self, kind: str) -> Any:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get(kind) is None:
            raise BadRequest(f"The console's socket expected {kind}.")
        return message[kind]

    async def _send(self, message: str | bytes | dict[str, Any]) -> None:
        """What a page does not take is dropped. If it has left, `_next` ends the session."""
        message = json.dumps(message) if isinstance(message, dict) else message
        kind = "text" if isinstance(message, str) else "bytes"
        with suppress(TimeoutError, *_GONE):
            async with asyncio.timeout(EXPIRY_S):
                await self._socket.send({"type": "websocket.send", kind: message})


def _failure(job_id: int, error: AuricleError) -> dict[str, Any]:
    return {"id": job_id, "error": problem(error).model_dump()}

"""The one path of every request that brings audio: key, upload, queue, thread."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from auricle.engine.ticket import SHORT_WINDOWS, Ticket
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle_server.auth import Gate
from auricle_server.request.admission import Admission
from auricle_server.request.streams import Streams
from auricle_server.request.uploads import Upload, upload
from auricle_server.service import Service
from auricle_server.trace import CURRENT

_SHORT_BYTES = 4 * 2**20

Work = Callable[[RequestCalls, Upload], BaseModel | Response]


class Intake:
    def __init__(self, service: Service, gate: Gate) -> None:
        self.service, self.gate = service, gate
        self.admission = Admission(service.settings.queue)
        self.streams = Streams()

    def authorise(self, request: HTTPConnection, tasks: Sequence[str]) -> None:
        caller = self.gate.caller(request, "classify")
        for task in tasks:
            caller.reach(task)

    def ticket(self, request: HTTPConnection, tasks: Sequence[str], version: int | None) -> Ticket:
        """Refuses what it can before any audio is read. No task means the bare backbone."""
        self.authorise(request, tasks)
        ticket = Ticket(tasks[0] if tasks else "")
        CURRENT.get().ticket = ticket
        if self.service.ready:  # so that nobody uploads hours of audio to a mistyped task
            recent = self.service.store.recent
            # Until the work chooses, a failure counts against these.
            ticket.versions = {t: recent(t).find(version).version for t in tasks}
        return ticket

    @contextmanager
    def admit(
        self, request: HTTPConnection, tasks: Sequence[str], version: int | None
    ) -> Iterator[Ticket]:
        """For work whose audio is already here."""
        ticket = self.ticket(request, tasks, version)
        with self.admission.place(ticket.task):
            yield ticket

    def max_bytes(self, max_mb: int | None) -> int:
        allowed_mb = self.service.settings.max_upload_mb
        return min(max_mb or allowed_mb, allowed_mb) * 2**20

    async def answer(
        self,
        request: Request,
        tasks: Sequence[str],
        work: Work,
        *,
        version: int | None = None,
        max_files: int = 1,
        max_mb: int | None = None,
    ) -> Response:
        def run(runtime: Runtime) -> Response:
            reply = work(RequestCalls(runtime, ticket), body)
            if isinstance(reply, Response):
                return reply
            # Here, as a long recording's reply would stall the event loop.
            return Response(to_json(reply), media_type="application/json")

        ticket = self.ticket(request, tasks, version)
        self.admission.check(ticket.task)  # but an upload takes no place while it is on its way
        async with upload(request, self.max_bytes(max_mb), max_files) as body:
            ticket.large = len(body.files) > SHORT_WINDOWS or body.size > _SHORT_BYTES
            with self.admission.place(ticket.task):
                watcher = asyncio.create_task(_watch(request, ticket))
                try:
                    return await self.service.call(run)
                finally:
                    watcher.cancel()
                    ticket.abandoned = True  # Ray cancels this when the caller leaves


async def _watch(request: Request, ticket: Ticket) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    ticket.abandoned = True

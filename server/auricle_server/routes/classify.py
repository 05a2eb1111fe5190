"""POST /classify."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from auricle import defaults
from auricle.engine.scheduler import Ticket
from auricle.local import Local
from auricle.replies import Classification
from auricle_server.auth import OPTIONAL, Gate
from auricle_server.metrics import Metrics
from auricle_server.service import Service
from auricle_server.uploads import openapi_body, upload


def classify_routes(service: Service, gate: Gate, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["classify"])

    @router.post(
        "/classify", response_model=Classification, openapi_extra=openapi_body() | OPTIONAL
    )
    async def classify(
        request: Request,
        task: str,
        top_k: Annotated[int, Query(ge=1)] = defaults.TOP_K,
        version: Annotated[int | None, Query(ge=1, description="Default: the live one")] = None,
        channel: Annotated[int | None, Query(ge=0, description="From 0. Default: a mix")] = None,
    ) -> Response:
        """Classify a clip of any length, sent as the multipart field `file` or as the raw body."""
        gate.caller(request, "classify", task=task)
        if service.ready:  # so that nobody uploads hours of audio to a mistyped task
            service.local.result().store.recent(task).find(version)
        ticket = Ticket(task)

        def work(local: Local) -> str:
            reply = local.classify(
                body.file, task, top_k=top_k, version=version, channel=channel, ticket=ticket
            )
            metrics.classifications.labels(task, reply.status).inc()
            metrics.audio_seconds.inc(reply.duration_s)
            return reply.model_dump_json()  # a long recording's reply would stall the event loop

        with service.admission.place(task):
            async with upload(request, service.settings.max_upload_mb * 2**20) as body:
                watcher = asyncio.create_task(_watch(request, ticket))
                try:
                    return Response(await service.call(work), media_type="application/json")
                finally:
                    watcher.cancel()

    return router


async def _watch(request: Request, ticket: Ticket) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    ticket.abandoned = True

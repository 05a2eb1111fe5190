"""The routes. Each parses, calls `Local` and shapes the reply."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Field

from auricle import defaults
from auricle.errors import Unavailable
from auricle.local import Local
from auricle.replies import Classification, Publication, TaskDetail, TaskPage
from auricle.schema import Closed
from auricle.store import task_file
from auricle_server.auth import admin_only
from auricle_server.metrics import Metrics
from auricle_server.service import Service
from auricle_server.uploads import json_body, openapi_body, openapi_json, upload


class Live(Closed):
    version: int = Field(ge=1, strict=True)


def classify_routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["classify"])

    @router.post("/classify", response_model=Classification, openapi_extra=openapi_body())
    async def classify(
        request: Request,
        task: str,
        top_k: Annotated[int, Query(ge=1)] = defaults.TOP_K,
        version: Annotated[int | None, Query(ge=1, description="Default: the live one")] = None,
        channel: Annotated[int | None, Query(ge=0, description="From 0. Default: a mix")] = None,
    ) -> Response:
        """Classify a clip of any length, sent as the multipart field `file` or as the raw body."""

        def work(local: Local) -> str:
            reply = local.classify(body.file, task, top_k=top_k, version=version, channel=channel)
            metrics.classifications.labels(task, reply.status).inc()
            metrics.audio_seconds.inc(reply.duration_s)
            return reply.model_dump_json()  # a long recording's reply would stall the event loop

        with service.admit():
            async with upload(request, service.settings.max_upload_mb * 2**20) as body:
                return Response(await service.call(work), media_type="application/json")

    return router


def task_routes(service: Service, metrics: Metrics, token: str) -> APIRouter:
    router = APIRouter(prefix="/tasks", tags=["tasks"])
    admin = [Depends(admin_only(token))]

    @router.post(
        "",
        status_code=201,
        dependencies=admin,
        responses={200: {"model": Publication, "description": "These bytes were already live"}},
        openapi_extra=openapi_body(task={"type": "string", "description": "Overrides the file's"}),
    )
    async def publish(request: Request, response: Response, task: str | None = None) -> Publication:
        """Check a task file, store it as the next version, and make it live."""
        async with upload(request, task_file.MAX_BYTES) as body:
            name = body.fields.get("task") or task
            reply = await service.call(lambda local: local.publish(body.file, name))
        metrics.swaps.inc(reply.created)
        response.status_code = 201 if reply.created else 200
        return reply

    @router.get("")
    async def list_tasks(
        prefix: str = "",
        after: Annotated[str, Query(description="The `next` of the page before")] = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = defaults.PAGE,
    ) -> TaskPage:
        """The live tasks, in order of ID."""
        return await service.call(lambda local: local.page(prefix, after, limit))

    @router.get("/{task}")
    async def show_task(task: str) -> TaskDetail:
        """A task's labels, versions, measured accuracy and manifest."""
        return await service.call(lambda local: local.task(task))

    @router.get(
        "/{task}/file",
        response_class=Response,
        responses={200: {"content": {"application/octet-stream": {}}}},
    )
    async def download(task: str, version: Annotated[int | None, Query(ge=1)] = None) -> Response:
        """The task file, exactly as it was published."""
        data = await service.call(lambda local: local.download(task, version))
        headers = {"Content-Disposition": f'attachment; filename="{task}.safetensors"'}
        return Response(data, media_type="application/octet-stream", headers=headers)

    @router.put("/{task}/live", dependencies=admin, openapi_extra=openapi_json(Live))
    async def make_live(request: Request, task: str) -> TaskDetail:
        """Roll back or forward to a stored version."""
        version = (await json_body(request, Live)).version
        reply = await service.call(lambda local: local.make_live(task, version))
        metrics.swaps.inc()
        return reply

    @router.delete("/{task}", status_code=204, dependencies=admin)
    async def delete(task: str) -> None:
        """Stop serving a task. Requests in flight finish."""
        await service.call(lambda local: local.delete(task))

    return router


def health_routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @router.get("/readyz")
    async def readyz() -> dict[str, str]:
        """The backbone is loaded, and the live tasks' graphs are warm."""
        if not service.ready:
            raise Unavailable("The server is warming up. Try again shortly.")
        runner = service.local.result().engine.runner
        return {"status": "ready", "device": runner.device, "precision": runner.precision}

    @router.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router

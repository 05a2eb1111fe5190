"""The routes that read tasks."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from auricle import defaults
from auricle.api.replies import LogPage, Scope, TaskDetail, TaskPage
from auricle_server.auth import OPTIONAL, REQUIRED, Gate
from auricle_server.request.parameters import Version, tagged
from auricle_server.service import Service

_ANY: tuple[Scope, ...] = ("classify", "download", "publish")


def task_routes(service: Service, gate: Gate) -> APIRouter:
    router = APIRouter(prefix="/tasks", tags=["tasks"])

    @router.get("", openapi_extra=OPTIONAL)
    async def list_tasks(
        request: Request,
        prefix: str = "",
        contains: Annotated[str, Query(description="Anywhere in the ID")] = "",
        after: Annotated[str, Query(description="The `next` of the page before")] = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = defaults.PAGE,
    ) -> TaskPage:
        """The live tasks that the caller can reach, in order of ID."""
        namespace = gate.caller(request, *_ANY).namespace
        return await service.call(
            lambda runtime: runtime.catalogue.page(prefix, after, limit, namespace, contains)
        )

    @router.get("/{task}", openapi_extra=OPTIONAL)
    async def show_task(request: Request, response: Response, task: str) -> TaskDetail:
        """A task's labels, versions, roll-out, measured accuracy and manifest."""
        gate.caller(request, *_ANY, task=task)
        return tagged(response, await service.call(lambda runtime: runtime.catalogue.task(task)))

    @router.get("/{task}/labels", openapi_extra=OPTIONAL)
    async def show_labels(request: Request, task: str, version: Version = None) -> list[str]:
        """The labels of any stored version, to see what making it live would change."""
        gate.caller(request, *_ANY, task=task)
        return await service.call(lambda runtime: runtime.catalogue.labels(task, version))

    @router.get(
        "/{task}/file",
        response_class=Response,
        responses={200: {"content": {"application/octet-stream": {}}}},
        openapi_extra=OPTIONAL,
    )
    async def download(
        request: Request, task: str, version: Annotated[int | None, Query(ge=1)] = None
    ) -> Response:
        """The task file, exactly as it was published."""
        gate.caller(request, "download", task=task)
        data = await service.call(lambda runtime: runtime.catalogue.download(task, version))
        headers = {"Content-Disposition": f'attachment; filename="{task}.safetensors"'}
        return Response(data, media_type="application/octet-stream", headers=headers)

    @router.get("/{task}/log", openapi_extra=REQUIRED)
    async def show_log(
        request: Request, task: str, after: Annotated[int, Query(ge=0)] = 0
    ) -> LogPage:
        """Who did what to a task, and when. A deleted task has its log too."""
        gate.caller(request, "publish", task=task)
        return await service.call(lambda runtime: runtime.catalogue.log(task, after))

    return router

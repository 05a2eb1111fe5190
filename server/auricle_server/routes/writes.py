"""The routes that change tasks."""

from functools import partial
from typing import Annotated, TypedDict

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from auricle import defaults
from auricle.api.replies import Pruning, Publication, RolloutPlan, TaskDetail
from auricle.api.schema import Closed, checked
from auricle.local import Local
from auricle.task.file import MAX_BYTES, read_manifest
from auricle_server.auth import REQUIRED, Gate
from auricle_server.request.parameters import IfMatch, expected, tagged
from auricle_server.request.uploads import json_body, openapi_body, openapi_json, upload
from auricle_server.service import Service
from auricle_server.telemetry.metrics import Metrics


class Live(Closed):
    version: int = Field(ge=1, strict=True)


class _Form(Closed):
    """Closed, so that a mistyped `live` cannot put a version in front of all the traffic."""

    task: str | None
    live: bool


class _Signature(TypedDict):
    by: str
    revision: int | None


def write_routes(service: Service, gate: Gate, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/tasks", tags=["tasks"])

    async def sign(request: Request, task: str, if_match: IfMatch = None) -> _Signature:
        return {
            "by": gate.caller(request, "publish", task=task).name,
            "revision": expected(if_match),
        }

    signature = Depends(sign)

    @router.post(
        "",
        status_code=201,
        responses={200: {"model": Publication, "description": "These bytes were already there"}},
        openapi_extra=REQUIRED
        | openapi_body(
            task={"type": "string", "description": "Overrides the file's"}, live={"type": "boolean"}
        ),
    )
    async def publish(
        request: Request,
        response: Response,
        task: str | None = None,
        live: bool = True,
        if_match: IfMatch = None,
    ) -> Publication:
        """Check a task file, store it as the next version and, unless told not to, make it live."""
        caller, revision = gate.caller(request, "publish", task=task), expected(if_match)

        def work(local: Local) -> Publication:
            form = checked(_Form, **{"task": task, "live": live} | body.fields)
            caller.reach(name := form.task or task or read_manifest(body.file).task)
            return local.publish(body.file, name, live=form.live, revision=revision, by=caller.name)

        async with upload(request, MAX_BYTES) as body:
            reply = await service.call(work, service.publishers)
        metrics.swaps.inc(reply.created and reply.live)
        response.status_code = 201 if reply.created else 200
        return tagged(response, reply)

    @router.put("/{task}/live", openapi_extra=openapi_json(Live) | REQUIRED)
    async def make_live(
        request: Request, response: Response, task: str, signed: _Signature = signature
    ) -> TaskDetail:
        """Promote a stored version, or roll back to one. Ends a roll-out."""
        version = (await json_body(request, Live)).version
        reply = await service.call(lambda local: local.make_live(task, version, **signed))
        metrics.swaps.inc()
        return tagged(response, reply)

    @router.put("/{task}/rollout", openapi_extra=openapi_json(RolloutPlan) | REQUIRED)
    async def start_rollout(
        request: Request, response: Response, task: str, signed: _Signature = signature
    ) -> TaskDetail:
        """Send a stored version a share of the traffic (canary), or a copy of it (shadow)."""
        plan = await json_body(request, RolloutPlan)
        work = partial(Local.start_rollout, task=task, **dict(plan), **signed)
        return tagged(response, await service.call(work))

    @router.delete("/{task}/rollout", openapi_extra=REQUIRED)
    async def stop_rollout(
        response: Response, task: str, signed: _Signature = signature
    ) -> TaskDetail:
        """Give all the traffic back to the live version."""
        return tagged(
            response, await service.call(lambda local: local.stop_rollout(task, **signed))
        )

    @router.delete("/{task}", status_code=204, openapi_extra=REQUIRED)
    async def delete(task: str, signed: _Signature = signature) -> None:
        """Stop serving a task. Requests in flight finish, and it can be restored until pruned."""
        await service.call(lambda local: local.delete(task, **signed))

    @router.post("/{task}/restore", openapi_extra=REQUIRED)
    async def restore(response: Response, task: str, signed: _Signature = signature) -> TaskDetail:
        """Serve a deleted task again, with the version that was live."""
        return tagged(response, await service.call(lambda local: local.restore(task, **signed)))

    @router.post("/{task}/prune", openapi_extra=REQUIRED)
    async def prune(
        response: Response,
        task: str,
        keep: Annotated[int, Query(ge=0, description="Besides those in use")] = defaults.KEEP,
        signed: _Signature = signature,
    ) -> Pruning:
        """Remove old versions for good, or every version of a deleted task."""
        return tagged(response, await service.call(lambda local: local.prune(task, keep, **signed)))

    return router

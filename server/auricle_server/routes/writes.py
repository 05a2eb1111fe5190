"""The routes that change tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from auricle import defaults
from auricle.api.replies import Pruning, Publication, RolloutPlan, TaskDetail
from auricle.api.schema import Closed, checked
from auricle.serving.runtime import Runtime
from auricle.serving.task_writes import TaskWrites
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


@dataclass(frozen=True)
class _Signed:
    """Who is writing, and the revision that they expect."""

    service: Service
    by: str
    revision: int | None

    async def write[T](self, method: Callable[..., T], *arguments: Any) -> T:
        return await self.service.call(
            lambda runtime: method(TaskWrites(runtime, self.by), *arguments, revision=self.revision)
        )


def write_routes(service: Service, gate: Gate, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/tasks", tags=["tasks"])

    async def sign(request: Request, task: str, if_match: IfMatch = None) -> _Signed:
        by = gate.caller(request, "publish", task=task).name
        return _Signed(service, by, expected(if_match))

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

        def work(runtime: Runtime) -> Publication:
            form = checked(_Form, **{"task": task, "live": live} | body.fields)
            caller.reach(name := form.task or task or read_manifest(body.file).task)
            writes = TaskWrites(runtime, caller.name)
            return writes.publish(body.file, name, live=form.live, revision=revision)

        async with upload(request, MAX_BYTES) as body:
            reply = await service.call(work, service.publishers)
        metrics.swaps.inc(reply.created and reply.live)
        response.status_code = 201 if reply.created else 200
        return tagged(response, reply)

    @router.put("/{task}/live", openapi_extra=openapi_json(Live) | REQUIRED)
    async def make_live(
        request: Request, response: Response, task: str, signed: _Signed = signature
    ) -> TaskDetail:
        """Promote a stored version, or roll back to one. Ends a roll-out."""
        version = (await json_body(request, Live)).version
        reply = await signed.write(TaskWrites.make_live, task, version)
        metrics.swaps.inc()
        return tagged(response, reply)

    @router.put("/{task}/rollout", openapi_extra=openapi_json(RolloutPlan) | REQUIRED)
    async def start_rollout(
        request: Request, response: Response, task: str, signed: _Signed = signature
    ) -> TaskDetail:
        """Send a stored version a share of the traffic (canary), or a copy of it (shadow)."""
        plan = await json_body(request, RolloutPlan)
        reply = await signed.write(
            TaskWrites.start_rollout, task, plan.version, plan.mode, plan.share
        )
        return tagged(response, reply)

    @router.delete("/{task}/rollout", openapi_extra=REQUIRED)
    async def stop_rollout(
        response: Response, task: str, signed: _Signed = signature
    ) -> TaskDetail:
        """Give all the traffic back to the live version."""
        return tagged(response, await signed.write(TaskWrites.stop_rollout, task))

    @router.delete("/{task}", status_code=204, openapi_extra=REQUIRED)
    async def delete(task: str, signed: _Signed = signature) -> None:
        """Stop serving a task. Requests in flight finish, and it can be restored until pruned."""
        await signed.write(TaskWrites.delete, task)

    @router.post("/{task}/restore", openapi_extra=REQUIRED)
    async def restore(response: Response, task: str, signed: _Signed = signature) -> TaskDetail:
        """Serve a deleted task again, with the version that was live."""
        return tagged(response, await signed.write(TaskWrites.restore, task))

    @router.post("/{task}/prune", openapi_extra=REQUIRED)
    async def prune(
        response: Response,
        task: str,
        keep: Annotated[int, Query(ge=0, description="Besides those in use")] = defaults.KEEP,
        signed: _Signed = signature,
    ) -> Pruning:
        """Remove old versions for good, or every version of a deleted task."""
        return tagged(response, await signed.write(TaskWrites.prune, task, keep))

    return router

"""The routes of KServe V2, in which a task is a model."""

from importlib.metadata import version as release
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response

from auricle.engine.ticket import Ticket
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle_server.auth import OPTIONAL
from auricle_server.kserve import model
from auricle_server.kserve.tensors import JSON_LENGTH, MAX_BODY_MB, inflate, pack, unpack
from auricle_server.request.intake import Intake
from auricle_server.request.uploads import BINARY, Upload

_CONTENT = {"application/json": {"schema": {}}, "application/octet-stream": {"schema": BINARY}}
_INFER = OPTIONAL | {"requestBody": {"required": True, "content": _CONTENT}}
_MODEL, _VERSION = "/models/{task}", "/models/{task}/versions/{version}"


def kserve_routes(intake: Intake) -> APIRouter:
    router = APIRouter(prefix="/v2", tags=["other protocols"])
    service, gate = intake.service, intake.gate
    server = {
        "name": "auricle",
        "version": release("auricle"),
        "extensions": ["binary_tensor_data", "model_configuration"],
    }

    @router.post(f"{_VERSION}/infer", openapi_extra=_INFER)
    @router.post(f"{_MODEL}/infer", openapi_extra=_INFER)
    async def kserve_infer(
        request: Request,
        task: str,
        version: int | None = None,
        json_length: Annotated[int | None, Header(alias=JSON_LENGTH)] = None,
    ) -> Response:
        """Classify a batch: files as the input `audio`, or `samples` with `sample_rate`."""
        encoding = request.headers.get("content-encoding", "identity").lower()

        def work(calls: RequestCalls, upload: Upload) -> Response:
            body = inflate(upload.file, encoding, intake.max_bytes(MAX_BODY_MB))
            asked, inputs = unpack(body, json_length)
            wanted, channel = model.wanted(asked), asked.parameters.channel
            labels, replies = calls.classify_batch(
                model.clips(inputs), task, version=version, channel=channel
            )
            head = {"model_name": task, "model_version": str(replies[0].version)}
            head |= {} if asked.id is None else {"id": asked.id}
            outputs = model.outputs(labels, replies)
            body, length = pack(head, [(name, outputs[name], wanted[name]) for name in wanted])
            if length is None:
                return Response(body, media_type="application/json")
            return Response(body, 200, {JSON_LENGTH: str(length)}, "application/octet-stream")

        return await intake.answer(request, [task], work, version=version, max_mb=MAX_BODY_MB)

    @router.get("")
    async def kserve_server() -> dict[str, Any]:
        """The server's name, release and extensions."""
        return server

    @router.get("/health/live")
    async def kserve_live() -> dict[str, bool]:
        """As /healthz."""
        service.check_alive()
        return {"live": True}

    @router.get("/health/ready")
    async def kserve_ready() -> dict[str, bool]:
        """As /readyz."""
        service.warm()
        return {"ready": True}

    async def describe(request: Request, task: str, version: int | None) -> tuple[list[str], int]:
        """The task's versions, and how many labels this one has."""
        gate.caller(request, "classify", task=task)
        service.warm()

        def read(runtime: Runtime) -> tuple[list[str], int]:
            manifest = runtime.manifest(task, version)
            return list(map(str, runtime.store.recent(task).versions)), len(manifest.labels)

        return await service.call(read)

    @router.get(_VERSION, openapi_extra=OPTIONAL)
    @router.get(_MODEL, openapi_extra=OPTIONAL)
    async def kserve_model(
        request: Request, task: str, version: int | None = None
    ) -> dict[str, Any]:
        """A task's versions, inputs and outputs."""
        versions, labels = await describe(request, task, version)
        return {"name": task, "versions": versions} | model.metadata(labels)

    @router.get(f"{_VERSION}/config", openapi_extra=OPTIONAL)
    @router.get(f"{_MODEL}/config", openapi_extra=OPTIONAL)
    async def kserve_config(
        request: Request, task: str, version: int | None = None
    ) -> dict[str, Any]:
        """The inputs and outputs as Triton's model configuration."""
        _, labels = await describe(request, task, version)
        return {"name": task} | model.config(labels)

    @router.get(f"{_VERSION}/ready", openapi_extra=OPTIONAL)
    @router.get(f"{_MODEL}/ready", openapi_extra=OPTIONAL)
    async def kserve_model_ready(
        request: Request, task: str, version: int | None = None
    ) -> dict[str, Any]:
        """200 if the task can answer. It is loaded to find that out."""

        def load(runtime: Runtime) -> None:
            named = runtime.store.recent(task).find(version).version  # or a canary might answer
            runtime.router.choose(task, named, Ticket())

        gate.caller(request, "classify", task=task)
        service.warm()
        await service.call(load)
        return {"name": task, "ready": True}

    return router

"""The routes that take an audio file."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from auricle import defaults
from auricle.api.event_tables import TableFormat, event_table
from auricle.api.names import check_task_ids
from auricle.api.operating_point import parse_thresholds
from auricle.api.replies import Classification, Detection, Embeddings, Outcomes
from auricle.serving.audio_calls import RequestCalls
from auricle_server.auth import OPTIONAL
from auricle_server.request.intake import Intake
from auricle_server.request.parameters import Channel, Events, Threshold, TopK, Version
from auricle_server.request.uploads import BINARY, Upload, openapi_body

_AUDIO = openapi_body() | OPTIONAL


def audio_routes(intake: Intake) -> APIRouter:
    router = APIRouter(tags=["audio"])

    @router.post("/classify", response_model=Classification, openapi_extra=_AUDIO)
    async def classify(
        request: Request,
        task: str,
        top_k: TopK = defaults.TOP_K,
        version: Version = None,
        channel: Channel = None,
    ) -> Response:
        """Classify a clip of any length, sent as the multipart field `file` or as the raw body."""

        def work(calls: RequestCalls, body: Upload) -> Classification:
            return calls.classify(body.file, task, top_k=top_k, version=version, channel=channel)

        return await intake.answer(request, [task], work, version=version)

    @router.post(
        "/classify/many",
        response_model=Outcomes,
        openapi_extra=openapi_body(file={"type": "array", "items": BINARY}) | OPTIONAL,
    )
    async def classify_many(
        request: Request,
        task: Annotated[list[str], Query(description="Repeatable")],
        top_k: TopK = defaults.TOP_K,
        version: Version = None,
        channel: Channel = None,
    ) -> Response:
        """Classify each `file` with each `task`. A bad file gets an error, and stops no other."""

        def work(calls: RequestCalls, body: Upload) -> Outcomes:
            found = calls.classify_many(
                body.files, task, top_k=top_k, version=version, channel=channel
            )
            return Outcomes(results=found)

        tasks = check_task_ids(task)
        return await intake.answer(
            request, tasks, work, version=version, max_files=defaults.MAX_FILES
        )

    @router.post(
        "/detect",
        response_model=Detection,
        responses={200: {"content": {"text/csv": {}, "text/plain": {}}}},
        openapi_extra=_AUDIO,
    )
    async def detect(
        request: Request,
        task: str,
        options: Events,
        threshold: Threshold = None,
        format: Literal["json", TableFormat] = "json",
        version: Version = None,
        channel: Channel = None,
    ) -> Response:
        """Find the events in a recording of any length."""
        thresholds = parse_thresholds(threshold)

        def work(calls: RequestCalls, body: Upload) -> Detection | Response:
            found = calls.detect(
                body.file,
                task,
                threshold=thresholds,
                version=version,
                channel=channel,
                **options,
            )
            if format == "json":
                return found
            # A table has no place for these.
            headers = {"Auricle-Version": str(found.version)}
            headers |= {"Auricle-Warnings": " ".join(found.warnings)} if found.warnings else {}
            kind = "text/csv" if format == "csv" else "text/plain"
            return Response(event_table(found, format, channel), headers=headers, media_type=kind)

        return await intake.answer(request, [task], work, version=version)

    @router.post("/embed", response_model=Embeddings, openapi_extra=_AUDIO)
    async def embed(
        request: Request,
        task: Annotated[str | None, Query(description="Default: the bare backbone")] = None,
        window_s: Annotated[float | None, Query(description="With no task. Default: 5")] = None,
        version: Version = None,
        channel: Channel = None,
    ) -> Response:
        """A vector for each window, for search and clustering."""

        def work(calls: RequestCalls, body: Upload) -> Embeddings:
            return calls.embed(body.file, task, window_s=window_s, version=version, channel=channel)

        return await intake.answer(request, [] if task is None else [task], work, version=version)

    return router

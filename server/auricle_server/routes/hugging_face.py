"""Hugging Face's audio-classification protocol."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Base64Bytes, BaseModel, Field

from auricle import defaults
from auricle.api.inputs import Source
from auricle.api.replies import Prediction
from auricle.api.schema import Closed
from auricle.errors import BadRequest
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle.task.outputs import OUTPUTS
from auricle_server.auth import OPTIONAL
from auricle_server.request.intake import Intake
from auricle_server.request.uploads import Upload, media_type, openapi_body, parsed

MAX_JSON_MB = 32  # it is held in memory


class _Parameters(Closed):
    top_k: int | None = Field(default=None, ge=1)
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None


class _Body(BaseModel):
    inputs: Base64Bytes
    parameters: _Parameters | None = None


def hugging_face_routes(intake: Intake) -> APIRouter:
    router = APIRouter(tags=["other protocols"])

    @router.post(
        "/hf/{task}", response_model=list[Prediction], openapi_extra=openapi_body() | OPTIONAL
    )
    async def hugging_face(request: Request, task: str) -> Response:
        """For `InferenceClient`: raw audio, or JSON with base64 `inputs` and `parameters`."""
        is_json = media_type(request) == "application/json"

        def work(calls: RequestCalls, upload: Upload) -> Response:
            audio: Source = upload.file
            asked = _Parameters()
            if is_json:
                body = parsed(_Body, upload.file.read())
                audio, asked = body.inputs, body.parameters or asked
            if asked.function_to_apply:
                _check_function(intake.service.warm(), task, asked.function_to_apply)
            reply = calls.classify(audio, task, top_k=asked.top_k or defaults.TOP_K)
            scores = [dict(prediction) for prediction in reply.predictions]
            return JSONResponse(scores, headers={"Auricle-Version": str(reply.version)})

        return await intake.answer(request, [task], work, max_mb=MAX_JSON_MB if is_json else None)

    return router


def _check_function(runtime: Runtime, task: str, asked: str) -> None:
    exclusive = OUTPUTS[runtime.manifest(task).output].exclusive
    if asked != (own := "softmax" if exclusive else "sigmoid"):
        raise BadRequest(f"This task's scores are from a {own}. Leave out function_to_apply.")

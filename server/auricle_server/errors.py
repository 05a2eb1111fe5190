"""The one table from errors to statuses, and the one shape of an error."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import (
    RequestValidationError,
    ValidationException,
    WebSocketRequestValidationError,
)
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from auricle import errors
from auricle.api.schema import describe
from auricle_server.trace import CURRENT, HEADER

STATUSES: dict[type[errors.AuricleError], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.TooSlow: 408,
    errors.Conflict: 412,
    errors.TooLarge: 413,
    errors.BadRequest: 422,
    errors.BadAudio: 422,
    errors.BadTaskFile: 422,
    errors.Busy: 429,
    errors.Abandoned: 499,  # seen only in the metrics
    errors.Unavailable: 503,
    errors.CacheError: 503,
    errors.StoreError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_KSERVE = "/v2/"
_PLAIN = ("/hf/", _KSERVE)  # other protocols, whose error is a string

_log = logging.getLogger("auricle")


def record(error: errors.AuricleError) -> int:
    """Note that the request ends with this error, and give its status."""
    if isinstance(error, errors.StoreError):  # the operator must mend it, not the caller
        _log.error("%s", error)
    trace = CURRENT.get()
    trace.status, trace.error = STATUSES.get(type(error), 500), error.code
    return trace.status


def error_reply(request: HTTPConnection, error: errors.AuricleError) -> JSONResponse:
    status = record(error)
    return _reply(request, status, error.code, str(error), _HEADERS.get(status))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(errors.AuricleError)
    async def ours(request: HTTPConnection, error: errors.AuricleError) -> JSONResponse:
        return error_reply(request, error)

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(WebSocketRequestValidationError)
    async def invalid(request: HTTPConnection, error: ValidationException) -> JSONResponse:
        message = f"The request is not valid ({describe(error.errors())}). See /docs."
        return await ours(request, errors.BadRequest(message))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> JSONResponse:
        code = HTTPStatus(error.status_code).name.lower()
        return _reply(
            request, error.status_code, code, f"{error.detail}. See /docs.", error.headers
        )

    @app.exception_handler(Exception)
    async def unexpected(request: Request, _: Exception) -> JSONResponse:
        # uvicorn logs the traceback. This reply is made outside the middleware that adds the ID.
        message = "The server failed. Its log has the cause."
        return _reply(request, 500, "internal", message, {HEADER.decode(): CURRENT.get().id})


def _reply(
    request: HTTPConnection, status: int, code: str, message: str, headers: Mapping[str, str] | None
) -> JSONResponse:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", "")) + "/"
    if status == 422 and path.startswith(_KSERVE):
        status = 400
    error = message if path.startswith(_PLAIN) else {"code": code, "message": message}
    return JSONResponse({"error": error}, status, headers)

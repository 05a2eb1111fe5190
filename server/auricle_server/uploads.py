"""Reads an upload, as a multipart field or as the raw body, within limits of size and time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from auricle.errors import BadRequest, TooLarge, TooSlow, Unavailable
from auricle.schema import describe

M = TypeVar("M", bound=BaseModel)

IDLE_S = 30  # the longest pause, and the time allowed before the rate below applies
MIN_BYTES_PER_S = 2000
_IN_MEMORY_BYTES = 4 * 2**20  # larger uploads wait on disk
_JSON_BYTES = 2**20


class _Parser(MultiPartParser):
    spool_max_size = _IN_MEMORY_BYTES


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    fields: dict[str, str]


@asynccontextmanager
async def upload(request: Request, max_bytes: int) -> AsyncIterator[Upload]:
    chunks = _chunks(request, max_bytes)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            body = UploadFile(spool, size=0)  # type: ignore[arg-type]
            with _spooling():
                async for chunk in chunks:
                    await body.write(chunk)
                spool.seek(0)
            yield Upload(spool, {})
        return
    try:
        with _spooling():
            form = await _Parser(request.headers, chunks, max_files=1, max_fields=16).parse()
    except (MultiPartException, FormParserError) as error:
        raise BadRequest(
            f"The multipart body cannot be read ({error}). Send one file, in the field `file`."
        ) from error
    try:
        if not isinstance(part := form.get("file"), UploadFile):
            raise BadRequest("The field `file` holds no file. With curl, use -F file=@PATH.")
        yield Upload(part.file, {k: v for k, v in form.items() if isinstance(v, str)})
    finally:
        await form.close()


@contextmanager
def _spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"The server's temporary folder cannot hold the upload: {error.strerror}. Send under "
            f"{_IN_MEMORY_BYTES // 2**20} MB, or free some space there."
        ) from error


async def json_body(request: Request, model: type[M]) -> M:
    """FastAPI would read a body of any size, and before the token is checked."""
    data = b"".join([chunk async for chunk in _chunks(request, _JSON_BYTES)])
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        raise BadRequest(
            f"The body is not valid ({describe(error.errors())}). See /docs."
        ) from error


async def _chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    too_large = TooLarge(f"The upload is over the limit of {max_bytes // 2**20} MB. Send less.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    clock = asyncio.get_running_loop().time
    start, size, stream = clock(), 0, request.stream()
    while True:
        try:
            async with asyncio.timeout_at(min(clock(), start + size / MIN_BYTES_PER_S) + IDLE_S):
                chunk = await anext(stream)
        except StopAsyncIteration:
            return
        except (TimeoutError, ClientDisconnect):
            raise TooSlow(
                f"The upload paused for {IDLE_S} s, or fell under {MIN_BYTES_PER_S} bytes a "
                "second. Send it again."
            ) from None
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        yield chunk


def openapi_body(**fields: dict[str, Any]) -> dict[str, Any]:
    """What FastAPI would have documented, had it parsed the body itself."""
    binary = {"type": "string", "format": "binary"}
    form = {"type": "object", "required": ["file"], "properties": {"file": binary, **fields}}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": binary},
    }
    return {"requestBody": {"required": True, "content": content}}


def openapi_json(model: type[BaseModel]) -> dict[str, Any]:
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}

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

from auricle.api.schema import describe
from auricle.errors import BadRequest, TooLarge, TooSlow, Unavailable

M = TypeVar("M", bound=BaseModel)

IDLE_S = 30  # the longest pause, and the time allowed before the rate below applies
MIN_BYTES_PER_S = 2000
_IN_MEMORY_BYTES = 4 * 2**20  # larger uploads wait on disk
_JSON_BYTES = 2**20

BINARY = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, IO[bytes]]]  # each with the name that the client gave it
    fields: dict[str, str]

    @property
    def file(self) -> IO[bytes]:
        return self.files[0][1]


@asynccontextmanager
async def upload(request: Request, max_bytes: int, max_files: int = 1) -> AsyncIterator[Upload]:
    chunks = _chunks(request, max_bytes)
    if media_type(request) != "multipart/form-data":
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            body = UploadFile(spool, size=0)  # type: ignore[arg-type]
            with spooling():
                async for chunk in chunks:
                    await body.write(chunk)
                spool.seek(0)
            yield Upload([("", spool)], {})
        return
    parser = MultiPartParser(request.headers, chunks, max_files=max_files, max_fields=16)
    small = int(request.headers.get("content-length", max_bytes)) <= _IN_MEMORY_BYTES
    parser.spool_max_size = _IN_MEMORY_BYTES // (1 if small else max_files)
    try:
        with spooling():
            form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        files = "one file" if max_files == 1 else f"up to {max_files} files"
        raise BadRequest(
            f"The multipart body cannot be read ({error}). Send {files}, in the field `file`."
        ) from error
    try:
        items = form.multi_items()
        parts = [(name, part) for name, part in items if isinstance(part, UploadFile)]
        fields = {name: text for name, text in items if isinstance(text, str)}
        if {name for name, _ in parts} != {"file"} or "file" in fields:
            raise BadRequest("Each file must be in the field `file`. With curl, use -F file=@PATH.")
        yield Upload([(part.filename or "", part.file) for _, part in parts], fields)
    finally:
        await form.close()


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


@contextmanager
def spooling() -> Iterator[None]:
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
    return parsed(model, data)


def parsed(model: type[M], data: bytes) -> M:
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        raise BadRequest(
            f"The body is not valid ({describe(error.errors())}). See /docs."
        ) from error


def deadline(start: float, size: int) -> float:
    """When more is due, by the event loop's clock, of an upload that has brought `size` bytes."""
    return min(asyncio.get_running_loop().time(), start + size / MIN_BYTES_PER_S) + IDLE_S


async def _chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    too_large = TooLarge(f"The upload is over the limit of {max_bytes // 2**20} MB. Send less.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    start, size, stream = asyncio.get_running_loop().time(), 0, request.stream()
    while True:
        try:
            async with asyncio.timeout_at(deadline(start, size)):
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
    form = {"type": "object", "required": ["file"], "properties": {"file": BINARY, **fields}}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": BINARY},
    }
    return {"requestBody": {"required": True, "content": content}}


def openapi_json(model: type[BaseModel]) -> dict[str, Any]:
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}

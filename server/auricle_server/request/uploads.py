"""Reads an upload, as a multipart field or as the raw body, within limits of size and time."""

import asyncio
import errno
import io
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO, cast

from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request

from auricle.api.schema import describe
from auricle.audio.decode.view import View
from auricle.errors import BadRequest, TooLarge, TooSlow, Unavailable
from auricle_server.request.multipart import Form, as_text

IDLE_S = 30  # the longest pause, and the time allowed before the rate below applies
MIN_BYTES_PER_S = 2000
_IN_MEMORY_BYTES = 4 * 2**20  # larger uploads wait on disk
_CROWD, _CROWDED_BYTES = 128, 2**18  # beside so many other uploads, less stays in memory
MAX_WAITING = 1024  # past this many, the upload that has paused longest is given up
_JSON_BYTES = 2**20

BINARY = {"type": "string", "format": "binary"}

_waiting: dict[asyncio.Timeout, None] = {}  # of the uploads that wait for bytes, the oldest first


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, IO[bytes]]]  # each with the name that the client gave it
    fields: dict[str, str]
    size: int  # of the files together

    @property
    def file(self) -> IO[bytes]:
        return self.files[0][1]


@asynccontextmanager
async def upload(request: Request, max_bytes: int, max_files: int = 1) -> AsyncIterator[Upload]:
    chunks = _chunks(request, max_bytes)
    crowded = len(_waiting) >= _CROWD
    with SpooledTemporaryFile(_CROWDED_BYTES if crowded else _IN_MEMORY_BYTES) as spool:
        if media_type(request) != "multipart/form-data":
            yield Upload([("", spool)], {}, await _store(chunks, spool))
            return
        try:
            form = Form(request.headers["content-type"], max_files)
            size = await _store((form.feed(chunk) async for chunk in chunks), spool)
        except FormParserError as error:
            files = "one file" if max_files == 1 else f"up to {max_files} files"
            raise BadRequest(
                f"The multipart body cannot be read ({error}). Send {files}, in the field `file`."
            ) from error
        fields = {part.name: as_text(part.text) for part in form.fields}
        if {part.name for part in form.files} != {"file"} or "file" in fields:
            raise BadRequest("Each file must be in the field `file`. With curl, use -F file=@PATH.")
        parts = [
            (x.filename or "", as_reader(View(spool, x.start, x.start + x.size).peek, x.size))
            for x in form.files
        ]
        yield Upload(parts, fields, size)


async def _store(chunks: AsyncIterator[bytes], spool: IO[bytes]) -> int:
    body = UploadFile(cast(BinaryIO, spool), size=0)  # it writes to disk on another thread
    with spooling():
        async for chunk in chunks:
            await body.write(chunk)
        spool.seek(0)
    return body.size or 0


def as_reader(read_at: Callable[[int, int], bytes], size: int) -> IO[bytes]:
    """A file with a position of its own, over bytes that lie in a shared one."""
    return cast(IO[bytes], _Reader(read_at, size))


class _Reader(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._at = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(offset + {io.SEEK_CUR: self._at, io.SEEK_END: self._size}.get(whence, 0), 0)
        return self._at

    def tell(self) -> int:
        """Another thread may ask this, so it must not seek, as the inherited one does."""
        return self._at

    def read(self, size: int = -1) -> bytes:
        data = self._read_at(self._at, self._size if size < 0 else size)
        self._at += len(data)
        return data


def waiting_uploads() -> int:
    return len(_waiting)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


@contextmanager
def spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise Unavailable(
                "The server has too many files open to take the upload. Try again shortly, or "
                "raise its limit (ulimit -n)."
            ) from error
        raise Unavailable(
            f"The server's temporary folder cannot hold the upload: {error.strerror}. Send under "
            f"{_IN_MEMORY_BYTES // 2**20} MB, or free some space there."
        ) from error


async def json_body[M: BaseModel](request: Request, model: type[M]) -> M:
    """FastAPI would read a body of any size, and before the token is checked."""
    data = b"".join([chunk async for chunk in _chunks(request, _JSON_BYTES)])
    return parsed(model, data)


def parsed[M: BaseModel](model: type[M], data: bytes) -> M:
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        raise BadRequest(
            f"The body is not valid ({describe(error.errors())}). See /docs."
        ) from error


def deadline(start: float, size: int) -> float:
    """When more is due, by the event loop's clock, of an upload that has brought `size` bytes."""
    return min(asyncio.get_running_loop().time(), start + size / MIN_BYTES_PER_S) + IDLE_S


async def _chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes]:
    too_large = TooLarge(f"The upload is over the limit of {max_bytes // 2**20} MB. Send less.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    start, size, stream = asyncio.get_running_loop().time(), 0, request.stream()
    while True:
        try:
            async with asyncio.timeout_at(deadline(start, size)) as timeout:
                with _waiting_under(timeout):
                    chunk = await anext(stream)
        except StopAsyncIteration:
            return
        except TimeoutError, ClientDisconnect:
            raise TooSlow(
                f"The upload paused for {IDLE_S} s, fell under {MIN_BYTES_PER_S} bytes a second, "
                f"or was the slowest of {MAX_WAITING}. Send it again."
            ) from None
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        yield chunk


@contextmanager
def _waiting_under(timeout: asyncio.Timeout) -> Iterator[None]:
    if len(_waiting) >= MAX_WAITING:
        del _waiting[oldest := next(iter(_waiting))]
        if not oldest.expired():
            oldest.reschedule(0)
    _waiting[timeout] = None
    try:
        yield
    finally:
        _waiting.pop(timeout, None)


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

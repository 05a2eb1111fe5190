"""The forms in which a caller can hand over a file, or the samples of a stream."""

import io
import os
import shutil
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, cast

from auricle.api.replies import Encoding
from auricle.errors import BadRequest

Source = str | os.PathLike[str] | bytes | IO[bytes]
Sources = Source | Sequence[Source | tuple[str, Source]]
Chunks = Iterable[Any]  # each is bytes or an array; Python 3.11 has no type for a buffer

_FULL_SCALE = {"h": 2**15, "i": 2**31, "e": 1, "f": 1, "d": 1}  # by `struct` code
_CODES: dict[str, str] = {"s16le": "h", "f32le": "f"}
_FEW_CHANNELS = 8
_VALUES_AT_ONCE = 2**16


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """An open file is read from its start, and is left open. A pipe is first copied to disk."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            source = stack.enter_context(open(source, "rb"))
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        if not file.seekable():
            pipe, file = file, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, file)
        file.seek(0)
        yield file


class Snapshot(io.RawIOBase):
    """A file at its present length. An upload states that first, and a recorder may still write."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._length = file, file.seek(0, os.SEEK_END)
        file.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return self._file.seek(self._length + offset)
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        left = self._length - self._file.tell()
        return self._file.read(left if size < 0 else min(size, left))


def named(sources: Sources) -> Iterator[tuple[str, Source]]:
    """A file's name is the one given with it, or its path, or else its position."""
    one = isinstance(sources, str | bytes) or not isinstance(sources, Sequence)
    for index, source in enumerate(cast(Sequence[Source], [sources] if one else sources)):
        if isinstance(source, tuple):
            yield source
        else:
            yield os.fspath(source) if isinstance(source, str | os.PathLike) else str(index), source


class RawSamples(NamedTuple):
    chunks: Iterator[bytes]  # interleaved
    channels: int
    encoding: Encoding


def raw_samples(chunks: Chunks, channels: int | None, encoding: Encoding | None) -> RawSamples:
    """What is not given is taken from the first chunk, so this may wait for it."""
    views: Iterator[memoryview] = (view for view in _views(chunks, channels) if view.nbytes)
    if channels is None or encoding is None:
        if (first := next(views, None)) is not None:
            views = chain([first], views)
            channels = _channels(first) if channels is None else channels
            encoding = encoding or ("s16le" if _code(first) in (None, "h") else "f32le")
        channels, encoding = 1 if channels is None else channels, encoding or "s16le"
    pieces = (piece for view in views for piece in _encoded(view, channels, encoding))
    return RawSamples(pieces, channels, encoding)


def _views(chunks: Chunks, channels: int | None) -> Iterator[memoryview]:
    """An array given alone is one chunk, unless its rows cannot be its channels or its frames."""
    with suppress(BadRequest):
        shape = _view(chunks).shape or ()
        if len(shape) == 1 or (len(shape) == 2 and _is_recording(shape, channels)):
            chunks = [chunks]
    return map(_view, chunks)


def _is_recording(shape: tuple[int, ...], channels: int | None) -> bool:
    return shape[0] <= 2 or shape[1] <= _FEW_CHANNELS if channels is None else channels in shape


def _view(chunk: Any) -> memoryview:
    try:
        return memoryview(chunk.__array__() if hasattr(chunk, "__array__") else chunk)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadRequest(
            f"A chunk must be bytes or an array of samples, and this {type(chunk).__name__} is "
            f"not: {error}"
        ) from error


def _code(view: memoryview) -> str | None:
    """The samples' `struct` code, or None for bytes."""
    code = view.format.lstrip("@=<>!")
    if code in ("B", "b", "c"):
        return None
    code = "i" if code == "l" and view.itemsize == 4 else code
    if code not in _FULL_SCALE or view.ndim > 2:
        raise BadRequest(
            f"A chunk has the type {view.format!r} and the shape {view.shape}. Give floats, int16 "
            "or int32, as [frames] or [frames, channels]."
        )
    return code


def _channels(view: memoryview) -> int:
    if view.ndim != 2 or not view.shape or _code(view) is None:
        return 1
    rows, columns = view.shape
    return columns if columns <= max(rows, _FEW_CHANNELS) else rows


def _encoded(view: memoryview, channels: int, encoding: Encoding) -> Iterator[bytes]:
    if (code := _code(view)) is None:
        yield view.tobytes()
        return
    shape = view.shape or ()
    if len(shape) == 2 and channels not in shape:
        raise BadRequest(f"A chunk has the shape {shape}, and the stream has {channels} channels.")
    if encoding == "s16le" and code != "h":
        raise BadRequest(
            "A chunk holds floats or int32, and the stream's encoding is s16le. Give "
            'encoding="f32le", or leave it out and send one type throughout.'
        )
    data = view.tobytes("F" if len(shape) == 2 and shape[1] != channels else "C")
    big = view.format[0] in ">!" or (view.format[0] != "<" and sys.byteorder == "big")
    wanted = _CODES.get(encoding, code)
    if code == wanted and not big:
        yield data
        return
    # Without numpy, which the client does not load.
    scale, step = _FULL_SCALE[code], _VALUES_AT_ONCE * view.itemsize
    for start in range(0, len(data), step):
        piece = data[start : start + step]
        count = len(piece) // view.itemsize
        values = struct.unpack(f"{'>' if big else '<'}{count}{code}", piece)
        if code != wanted and scale != 1:
            values = tuple(value / scale for value in values)
        try:
            yield struct.pack(f"<{count}{wanted}", *values)
        except OverflowError as error:
            raise BadRequest("A chunk holds absurd samples. Full scale is 1.") from error

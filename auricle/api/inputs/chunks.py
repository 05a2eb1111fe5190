"""A stream's chunks, as bytes or arrays -> raw samples."""

import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from auricle.api.inputs.arrays import FEW_CHANNELS, as_numpy, is_array
from auricle.api.replies import Encoding
from auricle.errors import BadRequest

Chunks = Iterable[Any]  # each is bytes or an array, such as a tensor, which is no Buffer

_FULL_SCALE = {"h": 2**15, "i": 2**31, "e": 1, "f": 1, "d": 1}  # by `struct` code
_CODES: dict[str, str] = {"s16le": "h", "f32le": "f"}
_VALUES_AT_ONCE = 2**16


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
    return shape[0] <= 2 or shape[1] <= FEW_CHANNELS if channels is None else channels in shape


def _view(chunk: Any) -> memoryview:
    try:
        return memoryview(as_numpy(chunk) if is_array(chunk) else chunk)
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
    return columns if columns <= max(rows, FEW_CHANNELS) else rows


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

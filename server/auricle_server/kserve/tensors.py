"""The protocol's framing: a JSON object, and then the bytes of the tensors that it leaves out."""

import base64
import json
import math
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from auricle.api.schema import Closed
from auricle.errors import BadRequest, TooLarge
from auricle_server.request.uploads import parsed

JSON_LENGTH = "Inference-Header-Content-Length"
MAX_BODY_MB = 64  # a body is held in memory
MAX_JSON_BYTES = 8 * 2**20  # no other thread runs while it is parsed

_NUMBERS = {"FP32": np.dtype("<f4"), "INT32": np.dtype("<i4")}
_LENGTH = struct.Struct("<I")  # before each element of a BYTES tensor
_ZLIB_OR_GZIP = zlib.MAX_WBITS + 32


class _InputParameters(Closed):
    binary_data_size: int | None = Field(default=None, ge=0)
    content_type: str | None = None  # MLServer's hint to itself, which its clients always send


class Input(Closed):
    name: str
    datatype: str
    shape: list[Annotated[int, Field(ge=1, lt=2**31)]] = Field(min_length=1, max_length=2)
    parameters: _InputParameters = _InputParameters()
    data: list[Any] | None = None


class _OutputParameters(Closed):
    binary_data: bool | None = None


class Output(Closed):
    name: str
    parameters: _OutputParameters = _OutputParameters()


class Parameters(BaseModel):
    """Open, as clients add a priority, a time-out and fields of their own."""

    binary_data_output: bool = False
    channel: int | None = Field(default=None, ge=0)


class InferRequest(BaseModel):
    id: str | None = None
    parameters: Parameters = Parameters()
    inputs: list[Input] = Field(max_length=8)
    outputs: list[Output] = Field(default=[], max_length=8)


def inflate(body: IO[bytes], encoding: str, max_bytes: int) -> bytes:
    if encoding == "identity":
        return body.read()
    if encoding not in ("gzip", "deflate"):
        raise BadRequest(f"The Content-Encoding {encoding[:40]!r} is unknown. Use gzip or deflate.")
    inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
    damaged = BadRequest(f"The body is not one whole {encoding} stream. Send it uncompressed.")
    try:
        data = inflater.decompress(body.read(), max_bytes + 1)
    except zlib.error as error:
        raise damaged from error
    if len(data) > max_bytes:
        raise TooLarge(f"The body unpacks to over {max_bytes // 2**20} MB. Send less.")
    if not inflater.eof or inflater.unused_data:
        raise damaged
    return data


class Tensor:
    """An input with its data, from whichever part of the body holds it."""

    def __init__(self, declared: Input, binary: memoryview) -> None:
        self.name, self.datatype, self.shape = declared.name, declared.datatype, declared.shape
        self._data, self._binary, self._count = declared.data, binary, math.prod(declared.shape)
        if (declared.data is None) == (declared.parameters.binary_data_size is None):
            raise self.refusal("needs either `data` or the parameter `binary_data_size`")

    def refusal(self, fault: str) -> BadRequest:
        return BadRequest(f"The input {self.name[:80]!r} {fault}.")

    def numbers(self) -> NDArray[Any]:
        dtype = _NUMBERS[self.datatype]
        if self._data is None:
            self._expect(len(self._binary) / dtype.itemsize)
            return np.frombuffer(self._binary, dtype).reshape(self.shape)
        flat = self._flat(self._data)
        if not set(map(type, flat)) <= ({int, float} if dtype.kind == "f" else {int}):
            raise self.refusal(f"must hold only numbers of the type {self.datatype}")
        try:
            with np.errstate(over="raise"):
                return np.array(flat, dtype).reshape(self.shape)
        except ArithmeticError as error:
            raise self.refusal(f"holds a number that does not fit {self.datatype}") from error

    def files(self) -> list[bytes | memoryview]:
        if self._data is not None:
            try:
                return [base64.b64decode(text, validate=True) for text in self._flat(self._data)]
            except (TypeError, ValueError) as error:
                raise self.refusal("must hold base64 in JSON, or be binary data") from error
        found: list[bytes | memoryview] = []
        rest, malformed = self._binary, f"must be {self._count} files, each after its 4-byte length"
        for _ in range(self._count):
            if len(rest) < _LENGTH.size:
                raise self.refusal(malformed)
            if (end := _LENGTH.size + _LENGTH.unpack_from(rest)[0]) > len(rest):
                raise self.refusal(malformed)
            found.append(rest[_LENGTH.size : end])
            rest = rest[end:]
        if rest:
            raise self.refusal(malformed)
        return found

    def _flat(self, data: list[Any]) -> list[Any]:
        """The protocol allows a flat list, or one nested like the shape."""
        if data and all(isinstance(row, list) and len(row) == self.shape[-1] for row in data):
            data = [value for row in data for value in row]
        self._expect(len(data))
        return data

    def _expect(self, count: float) -> None:
        if count != self._count:
            raise self.refusal(f"has the shape {self.shape}, but holds {count:.10g} values")


def unpack(body: bytes, json_length: int | None) -> tuple[InferRequest, list[Tensor]]:
    at = len(body) if json_length is None else json_length
    if not 0 < at <= len(body):
        raise BadRequest(
            f"The body must start with JSON, whose length is {JSON_LENGTH} if binary data follows. "
            "To send a bare file, use /classify."
        )
    if at > MAX_JSON_BYTES:
        raise TooLarge(f"The JSON is over {MAX_JSON_BYTES // 2**20} MB. Send binary tensors.")
    request = parsed(InferRequest, body[:at])
    sizes = [declared.parameters.binary_data_size or 0 for declared in request.inputs]
    if sum(sizes) != len(body) - at:
        raise BadRequest(
            f"The inputs' `binary_data_size` add up to {sum(sizes)}, but {len(body) - at} bytes "
            f"follow the JSON. Check them and {JSON_LENGTH}."
        )
    tensors = []
    for declared, size in zip(request.inputs, sizes, strict=True):
        tensors.append(Tensor(declared, memoryview(body)[at : at + size]))
        at += size
    return request, tensors


def pack(
    reply: dict[str, Any], outputs: Iterable[tuple[str, NDArray[Any], bool]]
) -> tuple[bytes, int | None]:
    """The body, and its JSON's length if any output is binary. Text is an array of objects."""
    described, binaries = [], []
    for name, array, binary in outputs:
        text = array.dtype == object
        output = {"name": name, "datatype": "BYTES" if text else "FP32", "shape": array.shape}
        if binary:
            binaries.append(b"".join(_prefixed(array)) if text else array.astype("<f4").tobytes())
            described.append(output | {"parameters": {"binary_data_size": len(binaries[-1])}})
        else:
            described.append(output | {"data": array.ravel().tolist()})
    head = json.dumps(reply | {"outputs": described}).encode()
    return b"".join([head, *binaries]), len(head) if binaries else None


def _prefixed(texts: NDArray[Any]) -> Iterator[bytes]:
    for text in texts.flat:
        data = text.encode()
        yield _LENGTH.pack(len(data)) + data

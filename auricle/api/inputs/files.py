"""A path, bytes, an open file or an array -> a file to read."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any, cast

from auricle.api.inputs.arrays import Array, as_numpy, as_wav, is_array
from auricle.errors import BadRequest

Source = str | os.PathLike[str] | bytes | IO[bytes]
Audio = Source | Array  # an array comes with its sample rate
Sources = Audio | Iterable[Audio | tuple[str, Audio]]


def as_file(audio: Audio, sample_rate: int | None) -> Source:
    if is_array(audio):
        return as_wav(cast(Array, audio), sample_rate)
    if not _is_file(audio):
        raise BadRequest(
            f"The audio has the type {type(audio).__name__}. Give a path, a file's bytes, an open "
            "file, or a NumPy array or a tensor with its rate, as in sample_rate=22050."
        )
    if sample_rate is not None:
        raise BadRequest("A file says its own sample rate. Give sample_rate only with an array.")
    return cast(Source, audio)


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


def named(sources: Sources) -> Iterator[tuple[str, Audio]]:
    """A file's name is the one given with it, or its path, or else its position."""
    for index, source in enumerate(_each(sources)):
        if isinstance(source, tuple) and len(source) == 2 and isinstance(source[0], str):
            yield source
        else:
            yield os.fspath(source) if isinstance(source, str | os.PathLike) else str(index), source


def _each(sources: Any) -> Iterable[Any]:
    if not is_array(sources):
        return [sources] if _is_file(sources) or not isinstance(sources, Iterable) else sources
    values = as_numpy(sources)
    if values.ndim > 1:
        raise BadRequest(
            f"The audio has the shape {values.shape}, so its rows could be clips or channels. Give "
            "list(array) for a clip in each row, [array] for one recording, or one column of paths."
        )
    return values.tolist() if values.ndim and values.dtype.kind in "OTU" else [sources]


def _is_file(audio: object) -> bool:
    return isinstance(audio, str | os.PathLike | bytes) or hasattr(audio, "read")

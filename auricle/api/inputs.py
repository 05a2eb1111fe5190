"""The forms in which a caller can hand over a file."""

import io
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, cast

Source = str | os.PathLike[str] | bytes | IO[bytes]
Sources = Source | Sequence[Source | tuple[str, Source]]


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

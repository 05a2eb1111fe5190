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


def named(sources: Sources) -> Iterator[tuple[str, Source]]:
    """A file's name is the one given with it, or its path, or else its position."""
    one = isinstance(sources, str | bytes) or not isinstance(sources, Sequence)
    for index, source in enumerate(cast(Sequence[Source], [sources] if one else sources)):
        if isinstance(source, tuple):
            yield source
        else:
            yield os.fspath(source) if isinstance(source, str | os.PathLike) else str(index), source

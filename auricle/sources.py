"""The forms in which a caller can hand over a file."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO, cast

Source = str | os.PathLike[str] | bytes | IO[bytes]
Sources = Source | Sequence[Source | tuple[str, Source]]


def opened(source: Source) -> AbstractContextManager[IO[bytes]]:
    """An open file is read from its start, and is left open."""
    if isinstance(source, str | os.PathLike):
        return open(source, "rb")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    source.seek(0)
    return nullcontext(source)


def named(sources: Sources) -> Iterator[tuple[str, Source]]:
    """A file's name is the one given with it, or its path, or else its position."""
    one = isinstance(sources, str | bytes) or not isinstance(sources, Sequence)
    for index, source in enumerate(cast(Sequence[Source], [sources] if one else sources)):
        if isinstance(source, tuple):
            yield source
        else:
            yield os.fspath(source) if isinstance(source, str | os.PathLike) else str(index), source

"""The forms in which a caller can hand over a file."""

import io
import os
from contextlib import AbstractContextManager, nullcontext
from typing import IO

Source = str | os.PathLike[str] | bytes | IO[bytes]


def opened(source: Source) -> AbstractContextManager[IO[bytes]]:
    """An open file is read from its start, and is left open."""
    if isinstance(source, str | os.PathLike):
        return open(source, "rb")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    source.seek(0)
    return nullcontext(source)

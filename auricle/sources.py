"""The forms in which a caller can hand over a file."""

import io
import os
from contextlib import AbstractContextManager, nullcontext
from typing import IO

Source = str | os.PathLike[str] | bytes | IO[bytes]


def opened(source: Source) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        return open(source, "rb")
    return nullcontext(io.BytesIO(source) if isinstance(source, bytes) else source)

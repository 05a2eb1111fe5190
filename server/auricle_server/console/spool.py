"""The recordings that open consoles have sent. Each is a file with no name, so none outlives us."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from auricle.errors import Busy, TooLarge
from auricle_server.request.uploads import as_reader, spooling

MAX_PER_CALLER = 8  # recordings; together they may be as large as one upload
_CALLERS = 2  # the server holds this many times what one caller may


class Spool:
    def __init__(self, file: IO[bytes], size: int) -> None:
        self.size, self.written = size, 0
        self._file, self._lock = file, threading.Lock()

    def append(self, data: bytes) -> None:
        if self.written + len(data) > self.size:
            raise TooLarge(f"The recording is larger than the {self.size} bytes that were stated.")
        with spooling():
            self._file.write(data)
            self._file.flush()
        self.written += len(data)

    def read(self, at: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(at)
            return self._file.read(size)

    def open(self) -> IO[bytes]:
        """With a position of its own, so that several threads can read at once."""
        return as_reader(self.read, self.size)


class Spools:
    """Bounds their number and their size. Only the event loop uses this, so it needs no lock."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._counts, self._bytes = Counter[str](), Counter[str]()  # by caller

    @contextmanager
    def reserve(self, caller: str, size: int) -> Iterator[Spool]:
        most_mb = self._max_bytes // 2**20
        if size > self._max_bytes:
            raise TooLarge(f"The file is over the server's limit of {most_mb} MB. Send less.")
        if self._counts[caller] >= MAX_PER_CALLER or self._bytes[caller] + size > self._max_bytes:
            raise Busy(
                f"One caller may have {MAX_PER_CALLER} recordings open in the console, of "
                f"{most_mb} MB in all. Close one of its other tabs."
            )
        if (
            self._counts.total() >= _CALLERS * MAX_PER_CALLER
            or self._bytes.total() + size > _CALLERS * self._max_bytes
        ):
            raise Busy("The server has no room for another console's recording. Try again later.")
        with spooling():
            file = TemporaryFile()  # noqa: SIM115
        self._counts[caller] += 1
        self._bytes[caller] += size
        try:
            yield Spool(file, size)
        finally:
            self._counts[caller] -= 1
            self._bytes[caller] -= size
            with spooling():
                file.close()

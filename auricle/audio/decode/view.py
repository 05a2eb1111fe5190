"""What FFmpeg is given to read. It has no name, whose extension FFmpeg would weigh."""

import os
from collections.abc import Iterator
from typing import IO


class View:
    """A stretch of a file. `patches` are bytes to show instead, by their place in the stretch."""

    def __init__(
        self, file: IO[bytes], start: int, end: int, patches: dict[int, bytes] | None = None
    ) -> None:
        self._file, self._start, self._patches = file, start, patches or {}
        self._at = 0
        self.size = end - start

    def peek(self, at: int, size: int) -> bytes:
        if not 0 <= at < self.size:
            return b""
        self._file.seek(self._start + at)
        data = self._file.read(min(size, self.size - at))
        for place, patch in self._patches.items():
            first, last = max(place - at, 0), min(place + len(patch) - at, len(data))
            if first < last:
                data = data[:first] + patch[at + first - place : at + last - place] + data[last:]
        return data

    def read(self, size: int) -> bytes:
        data = self.peek(self._at, size)
        self._at += len(data)
        return data

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int) -> int:
        at = offset + {os.SEEK_CUR: self._at, os.SEEK_END: self.size}.get(whence, 0)
        if not 0 <= at < 2**63:
            return -1  # a damaged header can ask for any position
        self._at = at
        return at


class Sequential:
    """Pieces as one file that cannot seek. A read waits for one piece at most."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._held = pieces, b""

    def read(self, size: int) -> bytes:
        data = self._held or next(self._pieces, b"")
        self._held = data[size:]
        return data[:size]

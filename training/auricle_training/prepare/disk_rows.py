"""An array that stays on disk, so that a run's memory does not grow with its data."""

import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats

_CHUNK = 1024


class DiskRows:
    """Rows are read by copying. A memory map would keep all that it had touched resident."""

    def __init__(self, folder: Path, *shape: int) -> None:
        self.shape = shape
        self._bytes, self._count = 4 * math.prod(shape), 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._count

    def extend(self, rows: Floats) -> None:
        self._file.seek(self._count * self._bytes)
        self._file.write(rows.astype(np.float32, copy=False).tobytes())
        self._count += len(rows)

    def __getitem__(self, indices: Iterable[int]) -> Floats:
        data = bytearray()
        for index in indices:
            self._file.seek(index * self._bytes)
            data += self._file.read(self._bytes)
        return np.frombuffer(data, np.float32).reshape(-1, *self.shape)


def chunks(rows: DiskRows | Floats) -> Iterator[tuple[np.ndarray, Floats]]:
    """Row numbers and their rows, some at a time."""
    for start in range(0, len(rows), _CHUNK):
        at = np.arange(start, min(start + _CHUNK, len(rows)))
        yield at, rows[at]

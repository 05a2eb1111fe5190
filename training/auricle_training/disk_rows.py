"""An array that stays on disk, so that a run's memory does not grow with its data."""

import errno
import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats
from auricle.errors import BadSetting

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
        self._file.write(np.ascontiguousarray(rows, np.float32).data)
        self._count += len(rows)

    def keep_first(self, count: int) -> None:
        self._count = count

    def __getitem__(self, indices: Iterable[int]) -> Floats:
        numbers = list(indices)
        rows = np.empty((len(numbers), *self.shape), np.float32)
        self._file.flush()
        for number, row in zip(numbers, rows, strict=True):
            os.preadv(self._file.fileno(), [row.data], int(number) * self._bytes)
        return rows


def chunks(numbers: np.ndarray) -> Iterator[slice]:
    """Parts of these row numbers that are small enough to read at once."""
    return (slice(start, start + _CHUNK) for start in range(0, len(numbers), _CHUNK))


@contextmanager
def needing_space(place: str) -> Iterator[None]:
    """A full disk is no clip's fault, and must not be taken for one."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise BadSetting(
            f"Training needs more room than {place} has: {error.strerror}. Free some, and run the "
            "same command again."
        ) from error

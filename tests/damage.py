"""What a crash, a full disk or a clean-up does to a file."""

import os
from collections.abc import Callable
from pathlib import Path


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def zero(path, start=0):
    size = path.stat().st_size
    os.truncate(path, start)
    os.truncate(path, size)


DAMAGE: dict[str, Callable[[Path], object]] = {
    "cut": cut,
    "zeroed": zero,
    "half zeroed": lambda path: zero(path, path.stat().st_size // 2),
    "deleted": Path.unlink,
}

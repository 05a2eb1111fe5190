"""Files that appear whole or not at all, and that a power cut does not take back."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(path: Path, *, replace: bool = True, inside: Path | None = None) -> Iterator[Path]:
    """Gives a path to make a file or a flat folder at, which then takes the place of `path`.

    Without `replace`, a file that is already there raises `FileExistsError`. The draft is made
    beside `path`, or `inside` a folder on the same file system.
    """
    draft = (inside or path.parent) / f".draft-{uuid.uuid4().hex}"
    try:
        yield draft
        sync(*draft.glob("*"), draft)
        (os.replace if replace else os.link)(draft, path)
        sync(path.parent)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

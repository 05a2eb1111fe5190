"""Durable, atomic objects in a folder."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path

from auricle.errors import StoreError


class Folder:
    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, key: str, most: int | None = None) -> bytes | None:
        try:
            with open(os.path.join(self.root, key), "rb") as file:
                return file.read(most)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"The store cannot read {key}: {error.strerror}.") from error

    def names(self, key: str) -> list[str]:
        try:
            return sorted(os.listdir(self.root / key))
        except FileNotFoundError:
            return []

    def walk(self, key: str) -> list[str]:
        files = filter(Path.is_file, (self.root / key).rglob("*"))
        return [path.relative_to(self.root).as_posix() for path in files]

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data, os.replace)

    def create(self, key: str, data: bytes) -> bool:
        return self._write(key, data, os.link)

    def share(self, source: str, key: str, data: bytes) -> bool:
        if self.read(source) != data:
            return False
        try:
            (self.root / key).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.root / source, self.root / key)
            self._sync_folders(key)
        except OSError:
            return False
        return True

    def remove(self, key: str) -> None:
        try:
            (self.root / key).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(
                f"The store cannot remove {key}: {error.strerror}. Check its permissions."
            ) from error

    def _write(self, key: str, data: bytes, place: Callable[[Path, Path], None]) -> bool:
        path = self.root / key
        draft = self.root / f".draft-{uuid.uuid4().hex}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                place(draft, path)
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            self._sync_folders(key)
        except OSError as error:
            raise StoreError(
                f"The store cannot write {key}: {error.strerror}. Check its space and permissions."
            ) from error
        return True

    def _sync_folders(self, key: str) -> None:
        for folder in Path(key).parents:  # any of them may be new
            _sync(self.root / folder)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

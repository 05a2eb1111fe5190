"""Durable, atomic objects in a folder."""

import os
from pathlib import Path

from auricle.atomic import drafted, sync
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
        self._write(key, data, replace=True)

    def create(self, key: str, data: bytes) -> bool:
        return self._write(key, data, replace=False)

    def share(self, source: str, key: str, data: bytes) -> bool:
        if self.read(source) != data:
            return False
        try:
            (self.root / key).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.root / source, self.root / key)
            sync(*self._folders(key))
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

    def _write(self, key: str, data: bytes, *, replace: bool) -> bool:
        path = self.root / key
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with drafted(path, replace=replace, inside=self.root) as draft:
                    draft.write_bytes(data)
            except FileExistsError:
                return False
            sync(*self._folders(key)[1:])
        except OSError as error:
            raise StoreError(
                f"The store cannot write {key}: {error.strerror}. Check its space and permissions."
            ) from error
        return True

    def _folders(self, key: str) -> list[Path]:
        """From the object's own upward. Any of them may be new, and so needs a sync."""
        return [self.root / folder for folder in Path(key).parents]

"""All that the store needs of the place that it is kept in: durable, atomic objects."""

from pathlib import Path
from typing import Protocol

from auricle.errors import BadSetting
from auricle.store.backends.folder import Folder


class Backend(Protocol):
    remote: bool  # a read crosses a network, so requests must not make one

    def read(self, key: str, most: int | None = None) -> bytes | None:
        """The object, or its first `most` bytes. None if it is absent."""

    def names(self, key: str) -> list[str]:
        """What lies directly under `key`, in order."""

    def walk(self, key: str) -> list[str]:
        """The key of every object under `key`, at any depth."""

    def put(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Write only if absent. Of racing writers with different data, one is told True."""

    def share(self, source: str, key: str, data: bytes) -> bool:
        """Give `source` a second key if it holds `data`, at no cost in space. False if not done."""

    def remove(self, key: str) -> None: ...


def open_backend(location: str | Path) -> Backend:
    if "://" not in (text := str(location)):
        return Folder(Path(location).expanduser())
    if not text.startswith("s3://"):
        raise BadSetting("A store must be a folder, or s3://BUCKET/PREFIX.")
    try:
        from auricle.store.backends.bucket import Bucket
    except ModuleNotFoundError as error:
        raise BadSetting('An S3 store needs the extra: `pip install ".[s3]"`.') from error
    return Bucket(text)

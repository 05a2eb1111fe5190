"""The routes that show and play recordings on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from auricle.api.replies import problem
from auricle.errors import BadAudio
from auricle.viewer.audio_file import AudioFile
from auricle.viewer.tiles import MAX_LEVEL

# A name -> its file, and its duration by `Recording` if that is known. Or else it raises NotFound.
Find = Callable[[str], tuple[Path, float | None]]

Level = Annotated[int, Query(ge=0, le=MAX_LEVEL)]
Index = Annotated[int, Query(ge=0)]


def recording_routes(find: Find) -> APIRouter:
    """What `fileSource` in the viewer's script calls. Whoever includes them checks the caller."""
    router = APIRouter(prefix="/recording", include_in_schema=False)

    @contextmanager
    def opened(name: str) -> Iterator[AudioFile]:
        path, duration_s = find(name)
        try:
            status = path.stat()
            yield _open(path, duration_s, status.st_size, status.st_mtime_ns)
        except OSError as error:
            raise BadAudio(problem(error).message) from error

    @router.get("/about")
    def about(name: str) -> dict[str, float]:
        with opened(name) as file:
            return file.about()

    @router.get("/tile")
    def tile(name: str, level: Level, index: Index) -> Response:
        with opened(name) as file:
            return _binary(file.tile(level, index))

    @router.get("/sound")
    def sound(name: str, index: Index) -> Response:
        with opened(name) as file:
            return _binary(file.sound(index))

    return router


@lru_cache(maxsize=12)
def _open(path: Path, duration_s: float | None, size: int, modified_ns: int) -> AudioFile:
    """The last two are here so that a file which has changed is opened afresh."""
    return AudioFile(lambda: path.open("rb"), duration_s)


def _binary(data: bytes) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(data, headers=headers, media_type="application/octet-stream")

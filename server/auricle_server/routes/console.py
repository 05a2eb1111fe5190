"""The console's files. They hold no data, so they need no key: the page calls the API for that."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from auricle.errors import NotFound

_FOLDER = Path(__file__).parents[1] / "console"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # wavesurfer.js writes its own styles, and plays a file through a blob.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new
}


def console_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    files = {path.relative_to(_FOLDER).as_posix(): path for path in paths}

    @router.get("/")
    async def console() -> FileResponse:
        return await console_file("index.html")

    @router.get("/console/{name:path}")
    async def console_file(name: str) -> FileResponse:
        if name not in files:
            raise NotFound("The console has no such file. It is at /.")
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix], headers=_HEADERS)

    return router

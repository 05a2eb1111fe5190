"""Serves a page's files, with the viewer's. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from auricle.errors import NotFound

_SHARED = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or an upgrade would mix old modules with new
}


def page_routes(folder: Path, name: str) -> APIRouter:
    """The folder's index.html is at /, its files are under /NAME/, and the viewer's /viewer/."""
    router = APIRouter(include_in_schema=False)
    own, shared = _files(folder), _files(_SHARED)

    def reply(files: dict[str, Path], file: str) -> FileResponse:
        if file not in files:
            raise NotFound(f"The {name} has no such file. It is at /.")
        return FileResponse(files[file], media_type=_TYPES[files[file].suffix], headers=_HEADERS)

    @router.get("/", name=name)
    async def page() -> FileResponse:
        return reply(own, "index.html")

    @router.get(f"/{name}/{{file:path}}", name=f"{name}_file")
    async def page_file(file: str) -> FileResponse:
        return reply(own, file)

    @router.get("/viewer/{file:path}")
    async def viewer_file(file: str) -> FileResponse:
        return reply(shared, file)

    return router


def _files(folder: Path) -> dict[str, Path]:
    paths = (path for path in folder.rglob("*") if path.suffix in _TYPES)
    return {path.relative_to(folder).as_posix(): path for path in paths}

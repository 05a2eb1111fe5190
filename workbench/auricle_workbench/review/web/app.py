"""Puts the review's application together, and runs it."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from auricle import defaults, errors
from auricle.api.schema import describe
from auricle.cross_site import CrossSiteGuard
from auricle.viewer.files import recording_routes
from auricle.viewer.pages import page_routes
from auricle_workbench.review.job import reason
from auricle_workbench.review.session import Session
from auricle_workbench.review.web.routes import review_routes
from auricle_workbench.review.web.token import TokenGuard

_PAGE = Path(__file__).parents[1] / "page"
_STATUSES: dict[type, int] = {errors.NotFound: 404, errors.Conflict: 409, errors.TooLarge: 413}


def create_app(session: Session) -> FastAPI:
    def find(name: str) -> tuple[Path, float | None]:
        file = session.recordings.get(name)
        return file.path, file.duration_s

    app = FastAPI(openapi_url=None)
    app.include_router(page_routes(_PAGE, "review"))
    app.include_router(recording_routes(find))
    app.include_router(review_routes(session))

    @app.exception_handler(errors.AuricleError)
    @app.exception_handler(OSError)
    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> JSONResponse:
        is_ours = isinstance(error, errors.AuricleError)
        status = _STATUSES.get(type(error), 422) if is_ours else 500
        code = getattr(error, "code", "internal")
        return JSONResponse({"error": {"code": code, "message": reason(error)}}, status)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        message = f"The request is not valid ({describe(error.errors())})."
        return await failed(request, errors.BadRequest(message))

    return app


def serve(session: Session, port: int, ready: Callable[[str, str], None]) -> None:
    """Until a signal. `ready` gets the page's address, and one that leads there just once."""
    try:
        listener = socket.create_server((defaults.HOST, port))
    except OSError as error:
        message = f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        raise errors.BadSetting(message) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    guard = TokenGuard(create_app(session))
    origin = f"http://{defaults.HOST}:{listener.getsockname()[1]}"
    session.start()
    ready(f"{origin}/{guard.token}/", f"{origin}/{guard.launch_code}")
    # Decisions are already on disk and the index resumes, so Ctrl-C need wait for no thread.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    config = uvicorn.Config(
        CrossSiteGuard(guard),
        lifespan="off",
        ws="none",
        log_level="warning",
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])

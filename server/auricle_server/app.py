"""Puts the application together, and runs it."""

import errno
import logging
import resource
import signal
import socket
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from auricle.api.replies import ErrorReply
from auricle.client.token import saved_or_new_token, token_path
from auricle.cross_site import CrossSiteGuard
from auricle.errors import BadSetting
from auricle.serving.runtime import Runtime
from auricle.store.store import Store
from auricle_server.auth import SCHEMES, Gate, accepts_name, check_exposure
from auricle_server.console.routes import console_routes
from auricle_server.errors import error_reply, handle_errors
from auricle_server.kserve.routes import kserve_routes
from auricle_server.request.intake import Intake
from auricle_server.routes.audio import audio_routes
from auricle_server.routes.health import health_routes
from auricle_server.routes.hugging_face import hugging_face_routes
from auricle_server.routes.keys import key_routes
from auricle_server.routes.stream import stream_routes
from auricle_server.routes.tasks import task_routes
from auricle_server.routes.writes import write_routes
from auricle_server.service import Service
from auricle_server.settings import ANY_HOST, Settings
from auricle_server.telemetry.logs import process_log
from auricle_server.telemetry.metrics import Metrics
from auricle_server.telemetry.observer import Observer

_OPEN_FILES = 8192

_log = logging.getLogger("auricle")


def create_app(service: Service, gate: Gate) -> FastAPI:
    log = process_log(service.settings.log_format)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        log.flush()  # a signal ends the process without its exit handlers

    app = FastAPIOffline(  # /docs gets Swagger UI from the package, and not from the internet
        lifespan=lifespan,
        title="auricle",
        summary="Many audio classifiers from frozen spectrogram transformers.",
        version=version("auricle"),
        redoc_url=None,
        responses={"4XX": {"model": ErrorReply}, "5XX": {"model": ErrorReply}},
    )
    intake = Intake(service, gate)
    metrics = Metrics(service, intake.admission, intake.streams, log)
    app.include_router(audio_routes(intake))
    app.include_router(stream_routes(intake, metrics))
    app.include_router(hugging_face_routes(intake))
    app.include_router(task_routes(service, gate))
    app.include_router(write_routes(service, gate, metrics))
    app.include_router(key_routes(service, gate))
    app.include_router(health_routes(service, gate, metrics))
    app.include_router(kserve_routes(intake))
    app.include_router(console_routes(intake, metrics))
    app.add_middleware(
        CrossSiteGuard,
        [host for host in service.settings.allowed_hosts if host != ANY_HOST],
        accepts=partial(accepts_name, service.settings, gate),
        advice="If it is your own proxy or site, name it in the server's --allowed-hosts.",
        refusal=error_reply,
    )
    app.add_middleware(Observer, metrics, log if service.settings.log_requests else None)
    handle_errors(app)
    describe = app.openapi

    def openapi() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = SCHEMES
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
    return app


def serve(settings: Settings) -> None:
    """Serve until a signal. Raises whatever kept the engine from starting."""
    process_log(settings.log_format)
    store = Store(settings.store)
    check_exposure(settings, store.keys)
    _allow_files()
    listener = listen(settings.host, settings.port)
    token = settings.admin_token.strip()
    if not token:
        token = saved_or_new_token()
        _log.info("The admin token is in %s", token_path())
    # uvicorn answers the requests in flight and then raises the signal again. As a
    # KeyboardInterrupt, it would wait for the warm-up's thread, which may be downloading.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gate = Gate(store.keys, token, settings.require_keys)
    service = Service(settings, store)
    server = uvicorn.Server(uvicorn_config(create_app(service, gate)))

    def started(runtime: Future[Runtime]) -> None:
        if not service.ready:
            server.should_exit = True
            return
        device, precision = runtime.result().engine.device.name, runtime.result().precision
        host, port = listener.getsockname()[:2]
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        _log.info("Ready at http://%s (%s, %s)", address, device, precision)

    service.runtime.add_done_callback(started)
    server.run([listener])
    if service.runtime.done():
        service.runtime.result()


def _allow_files() -> None:
    """Each connection and each large upload takes a descriptor, and 1,024 is a common limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard), hard))


def uvicorn_config(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        ws_per_message_deflate=False,  # audio does not shrink
        ws_ping_timeout=None,  # a pong waits behind the audio that back-pressure holds up
    )


def listen(host: str, port: int, *, or_next: int = 0) -> socket.socket:
    """Bind first, so that a port in use is reported before the backbone loads."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and or_next and port < 65535:
            return listen(host, port + 1, or_next=or_next - 1)
        raise BadSetting(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener

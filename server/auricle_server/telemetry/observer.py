"""Gives each request an ID and, once its reply has gone, counts and logs it."""

import asyncio
import logging
import time
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from auricle_server.telemetry.logs import LogQueue
from auricle_server.telemetry.metrics import Metrics
from auricle_server.trace import HEADER, Trace, begin

_PROBES = {"healthz", "readyz", "metrics", "kserve_live", "kserve_ready"}
_STARTS = {"http.response.start", "websocket.http.response.start", "websocket.accept"}


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics, log: LogQueue | None) -> None:
        self._app, self._metrics, self._log = app, metrics, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        start, trace = time.perf_counter(), begin(scope["headers"])
        if scope["type"] == "websocket":
            trace.status = 403  # what uvicorn answers for one that is closed unaccepted

        async def watch(message: Message) -> None:
            if message["type"] in _STARTS:
                trace.status = message.get("status", 101)
                own = HEADER, trace.id.encode()
                message["headers"] = [*(message.get("headers") or ()), own]
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except asyncio.CancelledError:  # how Ray says that the caller left
            if scope["type"] == "http":
                trace.status, trace.error = 499, "abandoned"
            raise
        except Exception:
            trace.status, trace.error = 500, "internal"
            raise
        finally:
            route = getattr(scope.get("route"), "name", "other")
            seconds = time.perf_counter() - start
            self._metrics.count(route, trace, seconds if scope["type"] == "http" else None)
            if self._log and (route not in _PROBES or trace.status in (401, 403, 500)):
                level = logging.ERROR if trace.status >= 500 else logging.INFO
                record = logging.LogRecord("auricle", level, "", 0, "request", None, None)
                record.fields = _fields(route, trace, seconds)
                self._log.handle(record)


def _fields(route: str, trace: Trace, seconds: float) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "route": route,
        "status": trace.status,
        "error": trace.error,
        "ms": round(1000 * seconds, 2),
        "caller": trace.caller,
        "task": trace.task,
    }
    if ticket := trace.ticket:
        if len(ticket.versions) > 1:
            fields |= {"task": None, "versions": ticket.versions}
        else:
            fields["version"] = ticket.versions.get(trace.task or "")
        fields["audio_s"] = round(ticket.audio_s, 4) or None
        for stage, spent in ticket.seconds.items():
            fields[f"{stage}_ms"] = round(1000 * spent, 2) if spent else None
    return fields

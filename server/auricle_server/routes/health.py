"""The routes that monitoring calls."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from auricle_server.auth import OPTIONAL, Gate
from auricle_server.service import Service
from auricle_server.telemetry.metrics import Metrics


def health_routes(service: Service, gate: Gate, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is alive, and its GPU has not failed."""
        service.check_alive()
        return {"status": "ok"}

    @router.get("/readyz")
    async def readyz() -> dict[str, str]:
        """The live tasks' backbones are loaded, and their graphs are warm."""
        runtime = service.warm()
        device = runtime.engine.device.name
        return {"status": "ready", "device": device, "precision": runtime.precision}

    @router.get("/metrics", response_class=Response, openapi_extra=OPTIONAL, name="metrics")
    def prometheus(request: Request) -> Response:
        """Metrics in Prometheus's text format."""
        gate.caller(request, "metrics")
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    return router

"""Prometheus metrics. Every label comes from a route or a stored task, never from a request."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from auricle.replies import Classification
from auricle_server.service import Service

_BUCKETS_S = (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "auricle_requests", "HTTP requests", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "auricle_request_seconds",
            "Time to answer",
            ["route"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self.classifications = Counter(
            "auricle_classifications", "Clips classified", ["task", "status"], registry=registry
        )
        self.audio_seconds = Counter("auricle_audio_seconds", "Audio classified", registry=registry)
        self.swaps = Counter("auricle_swaps", "Publishes and roll-backs", registry=registry)
        gauges = [
            ("ready", "1 once the server is warm", lambda: service.ready),
            ("queue_depth", "Classify requests in progress", lambda: service.admission.taken),
            (
                "cache_bytes",
                "Memory that loaded tasks take",
                lambda: service.local.result().cache.used if service.ready else 0,
            ),
        ]
        for name, description, read in gauges:
            Gauge(f"auricle_{name}", description, registry=registry).set_function(read)

    def classified(self, reply: Classification) -> Classification:
        self.classifications.labels(reply.task, reply.status).inc()
        self.audio_seconds.inc(reply.duration_s)
        return reply


class Measure:
    """Middleware that counts and times each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            route = getattr(scope.get("route"), "name", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - start)

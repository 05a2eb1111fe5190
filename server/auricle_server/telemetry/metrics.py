"""Prometheus metrics. Every label comes from a route or a stored task, never from a request."""

import math
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from auricle.api.replies import WindowMessage
from auricle.engine.ticket import STAGES
from auricle_server.request.admission import Admission
from auricle_server.request.streams import CAPACITY, Streams
from auricle_server.request.uploads import waiting_uploads
from auricle_server.service import Service
from auricle_server.telemetry.logs import LogQueue
from auricle_server.telemetry.task_metrics import TaskMetrics
from auricle_server.trace import Trace

_BUCKETS_S = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_STAGE_BUCKETS_S = (0.0005, 0.001, 0.0025, *_BUCKETS_S)
_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, math.inf)


class Metrics:
    def __init__(
        self, service: Service, admission: Admission, streams: Streams, log: LogQueue
    ) -> None:
        # Prometheus would store each `_created` as one more series.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._service, self._admission, self._streams, self._log = service, admission, streams, log
        self._registry = registry = CollectorRegistry()
        self._tasks = TaskMetrics(service.store.recent, registry)
        self._requests = Counter(
            "auricle_requests", "Requests", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "auricle_request_seconds",
            "Time to answer",
            ["route"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        stages = Histogram(
            "auricle_stage_seconds",
            "Time in each stage",
            ["stage"],
            buckets=_STAGE_BUCKETS_S,
            registry=registry,
        )
        self._stages = {stage: stages.labels(stage) for stage in STAGES}
        self._audio_s = Counter("auricle_audio_seconds", "Audio decoded", registry=registry)
        self.swaps = Counter("auricle_swaps", "Publishes and roll-backs", registry=registry)
        ProcessCollector("auricle", registry=registry)
        registry.register(self)

    def count(self, route: str, trace: Trace, seconds: float | None) -> None:
        """A request that has ended. A stream has no `seconds`: its client sets the pace."""
        self._requests.labels(route, trace.status).inc()
        if ticket := trace.ticket:
            for task, version in ticket.versions.items():
                self._tasks.request(task, version, trace.status, ticket.clips.get(task, ()))
        if seconds is None:
            return
        self._seconds.labels(route).observe(seconds)
        if ticket:
            self._audio_s.inc(ticket.audio_s)
            if trace.status == 200:
                for stage, spent in ticket.seconds.items():
                    self._stages[stage].observe(spent)

    def streamed(self, window: WindowMessage, new_s: float) -> None:
        """A stream may last for weeks, so its audio is counted as it comes."""
        self._audio_s.inc(new_s)
        if window.level_dbfs is not None:
            score = window.predictions[0].score if window.predictions else None
            self._tasks.window(window.task, score, window.level_dbfs)

    def exposition(self) -> bytes:
        self._tasks.follow_all()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What other parts of the server count for themselves."""
        service, ready = self._service, self._service.ready
        yield GaugeMetricFamily("auricle_ready", "1 once the server is warm", ready)
        yield GaugeMetricFamily(
            "auricle_queue_depth", "Audio requests at work", self._admission.taken
        )
        yield GaugeMetricFamily("auricle_uploads", "Uploads on their way", waiting_uploads())
        streams = list(self._streams)
        yield GaugeMetricFamily("auricle_streams", "Open streams", len(streams))
        yield GaugeMetricFamily(
            "auricle_stream_load_ratio",
            "The streams' work, as a share of what is admitted",
            sum(stream.load for stream in streams) / CAPACITY,
        )
        yield GaugeMetricFamily(
            "auricle_stream_lag_seconds",
            "The most that the server is behind any stream",
            max((stream.pace.lag_s for stream in streams), default=0),
        )
        yield CounterMetricFamily(
            "auricle_log_dropped_lines", "Lines that the log's reader missed", self._log.dropped
        )
        yield GaugeMetricFamily(
            "auricle_store_age_seconds", "Since the store was last read", service.store.age_s
        )
        if not ready:
            return
        runtime = service.warm()
        cache, passes = runtime.loader.cache, runtime.engine.scheduler.passes.copy().items()
        yield GaugeMetricFamily("auricle_cache_bytes", "Memory that loaded tasks take", cache.used)
        yield CounterMetricFamily("auricle_cache_hits", "Tasks found in memory", cache.hits)
        yield CounterMetricFamily("auricle_cache_misses", "Tasks not yet loaded", cache.misses)
        graphs = runtime.engine.device.graphs
        yield GaugeMetricFamily("auricle_graph_bytes", "Memory of loaded graphs", graphs.used)
        yield CounterMetricFamily("auricle_graph_loads", "Graphs compiled", graphs.loads)
        yield CounterMetricFamily(
            "auricle_graph_reloads", "Graphs compiled again, for lack of memory", graphs.reloads
        )
        buckets = [
            (floatToGoString(most), sum(count for size, count in passes if size <= most))  # type: ignore[no-untyped-call]
            for most in _BATCH_SIZES
        ]
        rows = sum(size * count for size, count in passes)
        yield HistogramMetricFamily(
            "auricle_batch_size", "Windows in one pass of the backbone", buckets, rows
        )

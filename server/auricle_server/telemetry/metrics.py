"""Prometheus metrics. Every label comes from a route or a stored task, never from a request."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from auricle.api.replies import WindowMessage
from auricle.engine.ticket import STAGES
from auricle.store.history import History
from auricle_server.service import Service
from auricle_server.telemetry.histogram import Histogram
from auricle_server.telemetry.logs import LogQueue
from auricle_server.telemetry.task_metrics import TaskMetrics
from auricle_server.trace import Trace

_BUCKETS_S = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_STAGE_BUCKETS_S = (0.0005, 0.001, 0.0025, *_BUCKETS_S)
_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self, service: Service, log: LogQueue) -> None:
        # Prometheus would store each `_created` as one more series.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._service, self._log = service, log
        self._tasks = TaskMetrics(self._history)
        # Only the event loop writes these three.
        self._requests: dict[tuple[str, int], int] = defaultdict(int)
        self._seconds: dict[str, Histogram] = defaultdict(lambda: Histogram(_BUCKETS_S))
        self._stages: dict[str, Histogram] = {s: Histogram(_STAGE_BUCKETS_S) for s in STAGES}
        self._registry = registry = CollectorRegistry()
        self._audio_s = Counter("auricle_audio_seconds", "Audio decoded", registry=registry)
        self.swaps = Counter("auricle_swaps", "Publishes and roll-backs", registry=registry)
        ProcessCollector("auricle", registry=registry)
        registry.register(self)

    def count(self, route: str, trace: Trace, seconds: float | None) -> None:
        """A request that has ended. A stream has no `seconds`: its client sets the pace."""
        self._requests[route, trace.status] += 1
        if receipt := trace.receipt:
            for task, version in receipt.versions.items():
                self._tasks.request(task, version, trace.status, receipt.clips.get(task, ()))
        if seconds is None:
            return
        self._seconds[route].add(seconds)
        if receipt:
            self._audio_s.inc(receipt.audio_s)
            if trace.status == 200:
                for stage, spent in receipt.seconds.items():
                    self._stages[stage].add(spent)

    def streamed(self, task: str, window: WindowMessage, new_s: float) -> None:
        """A stream may last for weeks, so its audio is counted as it comes."""
        self._audio_s.inc(new_s)
        if window.level_dbfs is not None:
            self._tasks.window(task, window.predictions[0].score, window.level_dbfs)

    def exposition(self) -> bytes:
        return generate_latest(self._registry) + self._tasks.exposition().encode()

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("auricle_requests", "Requests", labels=["route", "status"])
        for (route, status), count in self._requests.copy().items():
            requests.add_metric([route, str(status)], count)
        yield requests
        yield _histograms("auricle_request_seconds", "Time to answer", "route", self._seconds)
        yield _histograms("auricle_stage_seconds", "Time in each stage", "stage", self._stages)
        service, ready = self._service, self._service.ready
        yield GaugeMetricFamily("auricle_ready", "1 once the server is warm", ready)
        yield GaugeMetricFamily(
            "auricle_queue_depth", "Audio requests in progress", service.admission.taken
        )
        yield CounterMetricFamily(
            "auricle_log_dropped_lines", "Lines that the log's reader missed", self._log.dropped
        )
        yield GaugeMetricFamily(
            "auricle_store_age_seconds", "Since the store was last read", service.store.age_s
        )
        if not ready:
            return
        local = service.local.result()
        cache, sizes = local.cache, Histogram(_BATCH_SIZES)
        yield GaugeMetricFamily("auricle_cache_bytes", "Memory that loaded tasks take", cache.used)
        yield CounterMetricFamily("auricle_cache_hits", "Tasks found in memory", cache.hits)
        yield CounterMetricFamily("auricle_cache_misses", "Tasks not yet loaded", cache.misses)
        for size, count in local.engine.scheduler.passes.copy().items():
            sizes.add(size, count)
        yield HistogramMetricFamily(
            "auricle_batch_size", "Windows in one pass of the backbone", sizes.buckets(), sizes.sum
        )

    def _history(self, task: str) -> History:
        return self._service.store.recent(task)


def _histograms(name: str, meaning: str, label: str, each: dict[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=[label])
    for value, histogram in each.copy().items():
        family.add_metric([value], histogram.buckets(), histogram.sum)
    return family

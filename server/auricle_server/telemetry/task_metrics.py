"""Each task's series. They follow the store, so neither callers nor swaps can multiply them."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram

from auricle.api.replies import Status
from auricle.engine.ticket import ClipSummary
from auricle.errors import StoreError
from auricle.store.history import History

_SCORES = (0.2, 0.4, 0.6, 0.8, 0.9)
_LEVELS_DBFS = (-60, -50, -40, -30, -20, -10)
_OTHER = "other"  # every version that is not live, the one before, or in a roll-out


@dataclass
class _Task:
    history: History
    versions: set[int | str] = field(default_factory=set)  # that have series

    def label(self, version: int | str) -> int | str:
        rollout = self.history.rollout
        named = version in self.history.was_live or (rollout and rollout.version == version)
        return version if named else _OTHER


class TaskMetrics:
    def __init__(self, history_of: Callable[[str], History], registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *more: str) -> Counter:
            return Counter(name, meaning, ["task", "version", *more], registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, ["task"], buckets=buckets, registry=registry)

        self._requests = counter("auricle_task_requests", "Audio requests")
        self._errors = counter("auricle_task_errors", "Audio requests that failed", "fault")
        self._replies = counter("auricle_classifications", "Clips classified", "status")
        self._scores = histogram("auricle_score", "Each clip's best score", _SCORES)
        self._levels = histogram("auricle_level_dbfs", "Each clip's loudest window", _LEVELS_DBFS)
        self._history_of = history_of
        self._tasks: dict[str, _Task] = {}
        self._lock = threading.RLock()  # or a series could come back as its task's are removed

    def request(self, name: str, version: int, status: int, clips: Iterable[ClipSummary]) -> None:
        if not ((task := self._tasks.get(name)) and version in task.versions):
            self._follow(name)
        with self._lock:
            if not (task := self._tasks.get(name)):
                return
            if (label := task.label(version)) not in task.versions:
                task.versions.add(label)
                for metric, labels in self._series(name, label):
                    metric.labels(*labels)  # there from the start, or rate() misses the first
            self._requests.labels(name, label).inc()
            if status >= 400:
                self._errors.labels(name, label, "client" if status < 500 else "server").inc()
            for outcome, score, level_dbfs in clips:
                self._replies.labels(name, label, outcome).inc()
                if score is not None and level_dbfs is not None:
                    self.window(name, score, level_dbfs)

    def window(self, name: str, score: float | None, level_dbfs: float) -> None:
        if name not in self._tasks:
            self._follow(name)
        with self._lock:
            if name in self._tasks:
                if score is not None:
                    self._scores.labels(name).observe(score)
                self._levels.labels(name).observe(level_dbfs)

    def follow_all(self) -> None:
        for name in list(self._tasks):
            self._follow(name)

    def _follow(self, name: str) -> None:
        """Catch up with swaps and deletes, whichever server made them."""
        with suppress(StoreError):  # its series stay as they are
            history = self._history_of(name)
            with self._lock:
                task = self._tasks.setdefault(name, _Task(history))
                task.history = max(task.history, history, key=lambda each: each.revision)
                live = task.history.live
                for version in [v for v in task.versions if not live or task.label(v) != v]:
                    task.versions.remove(version)
                    for metric, labels in self._series(name, version):
                        metric.remove(*labels)
                for histogram in self._scores, self._levels:
                    (histogram.labels if live else histogram.remove)(name)
                if not live:
                    del self._tasks[name]

    def _series(self, name: str, version: int | str) -> list[tuple[Counter, tuple[object, ...]]]:
        return [
            (self._requests, (name, version)),
            *((self._errors, (name, version, fault)) for fault in ("client", "server")),
            *((self._replies, (name, version, status)) for status in get_args(Status)),
        ]

"""Each task's series. They follow the store, so neither callers nor swaps can multiply them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import get_args

from auricle.api.replies import Status
from auricle.engine.ticket import ClipSummary
from auricle.errors import StoreError
from auricle.store.history import History
from auricle_server.telemetry.histogram import Histogram

_STATUSES: tuple[Status, ...] = get_args(Status)
_SCORES = (0.2, 0.4, 0.6, 0.8, 0.9)
_LEVELS_DBFS = (-60.0, -50.0, -40.0, -30.0, -20.0, -10.0)
_OTHER = "other"  # every version that is not live, the one before, or in a roll-out


class _Version:
    def __init__(self) -> None:
        self.requests = 0
        self.errors = {"client": 0, "server": 0}  # there from the start, or rate() misses the first
        self.replies = dict.fromkeys(_STATUSES, 0)


class _Task:
    def __init__(self, history: History) -> None:
        self.history = history
        self.versions: dict[int | str, _Version] = {}
        self.scores, self.levels = Histogram(_SCORES), Histogram(_LEVELS_DBFS)

    def hear(self, score: float, level_dbfs: float) -> None:
        self.scores.add(score)
        self.levels.add(level_dbfs)

    def follow(self, history: History) -> None:
        if history.revision > self.history.revision:
            self.history = history
            self.versions = {v: kept for v, kept in self.versions.items() if self.label(v) == v}

    def label(self, version: int | str) -> int | str:
        rollout = self.history.rollout
        named = version in self.history.was_live or (rollout and rollout.version == version)
        return version if named else _OTHER


class TaskMetrics:
    """The lines are written here because prometheus_client takes several times as long over each,
    and holds up requests while it does. A task ID has no character that needs an escape.
    """

    def __init__(self, history_of: Callable[[str], History]) -> None:
        self._history_of = history_of
        self._tasks: dict[str, _Task] = {}
        self._lock = threading.Lock()  # for writes; a scrape reads from copies

    def request(self, name: str, version: int, status: int, clips: Iterable[ClipSummary]) -> None:
        task = self._tasks.get(name)
        if not (task and version in task.versions) and not (task := self._follow(name)):
            return
        with self._lock:
            if (counts := task.versions.get(label := task.label(version))) is None:
                counts = task.versions[label] = _Version()
            counts.requests += 1
            if status >= 400:
                counts.errors["client" if status < 500 else "server"] += 1
            for outcome, score, level_dbfs in clips:
                counts.replies[outcome] += 1
                if score is not None and level_dbfs is not None:
                    task.hear(score, level_dbfs)

    def window(self, name: str, score: float, level_dbfs: float) -> None:
        if task := self._tasks.get(name) or self._follow(name):
            with self._lock:
                task.hear(score, level_dbfs)

    def exposition(self) -> str:
        for name in list(self._tasks):
            self._follow(name)
        return "".join(self._lines())

    def _follow(self, name: str) -> _Task | None:
        """Catch up with swaps and deletes, whichever server made them."""
        with suppress(StoreError):  # its series stay as they are
            history = self._history_of(name)
            with self._lock:
                task = self._tasks[name] = self._tasks.get(name) or _Task(history)
                task.follow(history)
                if task.history.live is None:
                    del self._tasks[name]
        return self._tasks.get(name)

    def _lines(self) -> Iterator[str]:
        tasks = [(f'task="{name}"', task) for name, task in self._tasks.copy().items()]
        versions = [
            (f'{labels},version="{version}"', counts)
            for labels, task in tasks
            for version, counts in task.versions.copy().items()
        ]
        yield _head(name := "auricle_task_requests_total", "counter", "Audio requests")
        for labels, counts in versions:
            yield f"{name}{{{labels}}} {counts.requests}\n"
        yield _head(name := "auricle_task_errors_total", "counter", "Audio requests that failed")
        for labels, counts in versions:
            for fault, count in counts.errors.items():
                yield f'{name}{{{labels},fault="{fault}"}} {count}\n'
        yield _head(name := "auricle_classifications_total", "counter", "Clips classified")
        for labels, counts in versions:
            for status, count in counts.replies.items():
                yield f'{name}{{{labels},status="{status}"}} {count}\n'
        yield _head(name := "auricle_score", "histogram", "Each clip's best score")
        for labels, task in tasks:
            yield _histogram(name, labels, task.scores)
            yield f"{name}_sum{{{labels}}} {task.scores.sum}\n"
        # No sum: one that falls is not a counter.
        yield _head(name := "auricle_level_dbfs", "histogram", "Each clip's loudest window")
        for labels, task in tasks:
            yield _histogram(name, labels, task.levels)


def _head(name: str, kind: str, meaning: str) -> str:
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"


def _histogram(name: str, labels: str, histogram: Histogram) -> str:
    buckets = histogram.buckets()
    lines = [f'{name}_bucket{{{labels},le="{bound}"}} {total}\n' for bound, total in buckets]
    return f"{''.join(lines)}{name}_count{{{labels}}} {buckets[-1][1]}\n"

"""A store and an engine together, in this process. The server's routes call the same methods."""

import io
import logging
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import Path

import numpy as np

from auricle import defaults, self_check
from auricle.audio.windows import Window
from auricle.checkpoint import Checkpoint
from auricle.engine.cache import Cache
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.runner import MAX_GRAPHS
from auricle.errors import AuricleError, BadTaskFile, StoreError
from auricle.names import check_task_id
from auricle.replies import (
    Classification,
    Publication,
    TaskDetail,
    TaskPage,
    TaskSummary,
    Version,
)
from auricle.sources import Source, opened
from auricle.store.log import Published
from auricle.store.manifest import Manifest
from auricle.store.store import Store, digest_of, find_version
from auricle.store.task_file import TaskFile, read_manifest

_log = logging.getLogger("auricle")


class Local:
    """Has the same calls as `Client`, and needs no server. Safe to use from many threads."""

    def __init__(
        self,
        store: str | Path = defaults.STORE,
        *,
        backbone: str = defaults.BACKBONE,
        device: str = "auto",
        precision: defaults.Precision = "auto",
        cache_mb: int = defaults.CACHE_MB,
    ) -> None:
        self._store = Store(store)
        self.engine = Engine(Checkpoint.find(backbone), device, precision)
        self.cache: Cache[LoadedTask] = Cache(cache_mb * 2**20, lambda task: task.nbytes)
        self._store.initialise(self._shipped())

    def warm(self) -> None:
        """Compile the graphs that the live versions need. Adapters load on first use."""
        warmed: set[str] = set()
        for task in self._store.task_ids():
            try:
                live = self._store.history(task).live
                if live and live.graph not in warmed and len(warmed) < MAX_GRAPHS:
                    self._load(live)
                    warmed.add(live.graph)
            except AuricleError as error:
                _log.error("The task %s cannot be served. %s", task, error)

    def classify(
        self,
        audio: Source,
        task: str,
        *,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> Classification:
        published = self._store.resolve(task, version)
        with opened(audio) as file:
            reply = self.engine.classify(self._load(published), file, top_k=top_k, channel=channel)
        reply.task, reply.version = task, published.version
        return reply

    def publish(self, file: Source, task: str | None = None) -> Publication:
        if task is not None:
            check_task_id(task)
        with opened(file) as source:
            data = source.read()
        loaded = self.cache.get(
            digest_of(data), lambda: self.engine.load(TaskFile.from_bytes(data))
        )
        self._try_out(loaded)
        task = task or loaded.manifest.task
        published, created = self._store.publish(task, data, loaded.manifest)
        return Publication(
            task=task, version=published.version, digest=published.digest, created=created
        )

    def make_live(self, task: str, version: int) -> TaskDetail:
        self._try_out(self._load(self._store.resolve(task, version)))
        self._store.make_live(task, version)
        return self.task(task)

    def delete(self, task: str) -> None:
        self._store.delete(task)

    def download(self, task: str, version: int | None = None) -> bytes:
        return self._store.read(self._store.resolve(task, version).digest)

    def task(self, task: str) -> TaskDetail:
        history = self._store.history(task)
        summary, manifest = self._describe(task, find_version(task, history))
        versions = [
            Version(version=entry.version, digest=entry.digest, published_at=entry.at)
            for entry in history.versions.values()
        ]
        content = manifest.model_dump(mode="json") if manifest else None
        return TaskDetail(**dict(summary), versions=versions, manifest=content)

    def page(self, prefix: str = "", after: str = "", limit: int = defaults.PAGE) -> TaskPage:
        found = list(islice(self.tasks(prefix, after), limit + 1))
        return TaskPage(tasks=found[:limit], next=found[-2].task if len(found) > limit else None)

    def tasks(self, prefix: str = "", after: str = "") -> Iterator[TaskSummary]:
        for task in self._store.task_ids():
            if task > after and task.startswith(prefix):
                try:
                    if live := self._store.history(task).live:
                        yield self._describe(task, live)[0]
                except StoreError as error:
                    _log.error("The task %s cannot be listed. %s", task, error)

    def _describe(self, task: str, live: Published) -> tuple[TaskSummary, Manifest | None]:
        summary = TaskSummary(
            task=task, version=live.version, digest=live.digest, labels=[], accuracy=None
        )
        try:
            manifest = self._store.manifest(live.digest)
        except StoreError as error:
            summary.error = str(error)
            return summary, None
        summary.labels = manifest.label_names
        summary.accuracy = manifest.evidence.metrics.get("accuracy")
        return summary, manifest

    def _load(self, published: Published) -> LoadedTask:
        def load() -> LoadedTask:
            return self.engine.load(TaskFile.from_bytes(self._store.read(published.digest)))

        return self.cache.get(published.digest, load)

    def _try_out(self, task: LoadedTask) -> None:
        window = Window.of(self_check.signal(task.manifest.front_end))
        with np.errstate(all="ignore"):
            ((_, scored),) = self.engine.score(task, iter([window]))
        if scored is None or not np.isfinite(scored.scores).all():
            raise BadTaskFile("The task's weights overflow, so its scores are NaN. Train it again.")

    def _shipped(self) -> Iterator[tuple[bytes, Manifest]]:
        for resource in files("auricle_tasks").iterdir():
            if resource.name.endswith(".safetensors"):
                data = resource.read_bytes()
                manifest = read_manifest(io.BytesIO(data))
                if manifest.backbone.digest == self.engine.checkpoint.digest:
                    yield data, manifest

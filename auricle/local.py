"""A store and an engine together, in this process. The server's routes call the same methods."""

import io
import logging
import random
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from pathlib import Path

from auricle import defaults
from auricle.catalogue import Catalogue
from auricle.checkpoint import Checkpoint
from auricle.comparisons import Comparisons
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.runner import MAX_GRAPHS
from auricle.engine.scheduler import Ticket
from auricle.errors import AuricleError, BadTaskFile, StoreError, Unavailable
from auricle.loader import Loader
from auricle.names import ADMIN, EVERY_NAMESPACE, check_task_id
from auricle.replies import (
    Classification,
    LogEntry,
    LogPage,
    Mode,
    Pruning,
    Publication,
    RolloutPlan,
    TaskDetail,
    TaskPage,
    TaskSummary,
)
from auricle.schema import checked
from auricle.sources import Source, opened
from auricle.store.history import History, Published
from auricle.store.manifest import Manifest
from auricle.store.store import Store, Writer
from auricle.store.task_file import read_manifest

_log = logging.getLogger("auricle")


class Local:
    """Has the same calls on tasks as `Client`, and needs no server. Safe to use from many threads.

    A write with a `revision` is refused if the task is at any other. `by` signs its log entry.
    """

    def __init__(
        self,
        store: str | Path | Store = defaults.STORE,
        *,
        backbone: str = defaults.BACKBONE,
        device: str = "auto",
        precision: defaults.Precision = "auto",
        cache_mb: int = defaults.CACHE_MB,
    ) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        self.engine = Engine(Checkpoint.find(backbone), device, precision)
        self._loader = Loader(self.engine, self.store.files, cache_mb * 2**20)
        self.cache = self._loader.cache
        self._comparisons = Comparisons(self.engine, self._loader)
        self._catalogue = Catalogue(self.store, self._comparisons)
        self.store.initialise(self._shipped())

    def warm(self) -> None:
        """Compile the graphs that the versions in use need. Adapters load on first use.

        From now on an S3 store is followed in the background, and not read for each request.
        """
        self.store.follow(self._loader.prepare)
        warmed: set[str] = set()
        for task in self.store.task_ids():
            try:
                history = self.store.recent(task)
                for version in history.in_use:
                    if version.graph not in warmed and len(warmed) < MAX_GRAPHS:
                        self._loader.stored(task, version)
                        warmed.add(version.graph)
            except AuricleError as error:
                _log.error("A version of the task %s cannot be served. %s", task, error)

    def classify(
        self,
        audio: Source,
        task: str,
        *,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Classification:
        history, chosen, loaded, other = self._choose(task, version)
        self._loader.follow(history)
        with opened(audio) as file:
            reply = self.engine.classify(
                loaded, file, top_k=top_k, channel=channel, ticket=ticket or Ticket(task)
            )
            if other:
                self._comparisons.offer(history, other, file, channel, reply)
        reply.task, reply.version = task, chosen.version
        return reply

    def publish(
        self,
        file: Source,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
        by: str = ADMIN,
    ) -> Publication:
        if task is not None:
            check_task_id(task)
        with opened(file) as source:
            data = source.read()
        manifest = self._loader.offered(data).manifest
        task = task or manifest.task
        published, change = self.store.publish(task, data, manifest, live, Writer(by, revision))
        self._loader.follow(change.before, change.after)
        return Publication(
            task=task,
            version=published.version,
            digest=published.digest,
            created=change.made,
            live=published == change.after.live,
            revision=change.after.revision,
            labels_changed=self._catalogue.label_change(change.before, manifest),
        )

    def make_live(
        self, task: str, version: int, *, revision: int | None = None, by: str = ADMIN
    ) -> TaskDetail:
        self._loader.stored(task, self.store.resolve(task, version))
        change = self.store.make_live(task, version, Writer(by, revision))
        self._loader.follow(change.before, change.after)
        return self._catalogue.detail(change.after)

    def start_rollout(
        self,
        task: str,
        version: int,
        mode: Mode,
        share: float,
        *,
        revision: int | None = None,
        by: str = ADMIN,
    ) -> TaskDetail:
        plan = checked(RolloutPlan, version=version, mode=mode, share=share)
        self._loader.stored(task, self.store.resolve(task, version))
        change = self.store.start_rollout(task, plan, Writer(by, revision))
        return self._catalogue.detail(change.after)

    def stop_rollout(
        self, task: str, *, revision: int | None = None, by: str = ADMIN
    ) -> TaskDetail:
        return self._catalogue.detail(self.store.stop_rollout(task, Writer(by, revision)).after)

    def delete(self, task: str, *, revision: int | None = None, by: str = ADMIN) -> None:
        change = self.store.delete(task, Writer(by, revision))
        self._loader.follow(change.before, change.after)

    def restore(self, task: str, *, revision: int | None = None, by: str = ADMIN) -> TaskDetail:
        self._loader.stored(task, self.store.history(task).last_live())
        return self._catalogue.detail(self.store.restore(task, Writer(by, revision)).after)

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None, by: str = ADMIN
    ) -> Pruning:
        change = self.store.prune(task, keep, Writer(by, revision))
        pruned = sorted(change.before.versions.keys() - change.after.versions.keys())
        return Pruning(task=task, pruned=pruned, revision=change.after.revision)

    def download(self, task: str, version: int | None = None) -> bytes:
        return self.store.files.read(task, self.store.resolve(task, version))

    def task(self, task: str) -> TaskDetail:
        return self._catalogue.detail(self.store.history(task))

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]:
        return self._catalogue.summaries(prefix, "", EVERY_NAMESPACE)

    def page(self, prefix: str, after: str, limit: int, namespace: str) -> TaskPage:
        found = list(islice(self._catalogue.summaries(prefix, after, namespace), limit + 1))
        return TaskPage(tasks=found[:limit], next=found[-2].task if len(found) > limit else None)

    def log(self, task: str) -> Iterator[LogEntry]:
        after: int | None = 0
        while after is not None:
            page = self.log_page(task, after)
            yield from page.entries
            after = page.next

    def log_page(self, task: str, after: int) -> LogPage:
        return self._catalogue.log(task, after)

    def _choose(
        self, task: str, version: int | None
    ) -> tuple[History, Published, LoadedTask, Published | None]:
        """The version that answers, loaded, and in a roll-out the one to compare it with."""
        while True:
            history = self.store.recent(task)
            chosen, other, rollout = history.find(version), None, history.rollout
            if rollout and version is None and random.random() < rollout.share:
                other = history.find(rollout.version)
                if rollout.mode == "canary":
                    try:
                        return history, other, self._loader.stored(task, other), chosen
                    except (StoreError, BadTaskFile, Unavailable) as error:
                        _log.error("The canary of %s cannot be served. %s", task, error)
                        other = None
            try:
                return history, chosen, self._loader.stored(task, chosen), other
            except (StoreError, Unavailable):
                # If the task has moved on, the version may just have been replaced and pruned.
                if self.store.recent(task).revision == history.revision:
                    raise

    def _shipped(self) -> Iterator[tuple[bytes, Manifest]]:
        for resource in files("auricle_tasks").iterdir():
            if resource.name.endswith(".safetensors"):
                data = resource.read_bytes()
                manifest = read_manifest(io.BytesIO(data))
                if manifest.backbone.digest == self.engine.checkpoint.digest:
                    yield data, manifest

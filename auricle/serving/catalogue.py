"""What the store holds, in the shapes of the replies."""

import logging
from collections.abc import Iterator
from itertools import islice

from auricle import defaults
from auricle.api.names import in_namespace
from auricle.api.replies import (
    LabelChange,
    LogEntry,
    LogPage,
    Rollout,
    TaskDetail,
    TaskPage,
    TaskSummary,
    Version,
)
from auricle.errors import StoreError
from auricle.serving.shadow import Shadow
from auricle.store.history import History, Published
from auricle.store.store import Store
from auricle.task.manifest import Manifest

_log = logging.getLogger("auricle")


class Catalogue:
    def __init__(self, store: Store, shadow: Shadow) -> None:
        self._store, self._shadow = store, shadow

    def summaries(
        self, prefix: str, after: str, namespace: str, contains: str = ""
    ) -> Iterator[TaskSummary]:
        for task in self._store.task_ids():
            matches = task.startswith(prefix) and contains in task
            if task > after and matches and in_namespace(task, namespace):
                try:
                    if live := self._store.recent(task).live:
                        yield self._describe(task, live)[0]
                except StoreError as error:
                    _log.error("The task %s cannot be listed. %s", task, error)

    def page(self, prefix: str, after: str, limit: int, namespace: str, contains: str) -> TaskPage:
        found = list(islice(self.summaries(prefix, after, namespace, contains), limit + 1))
        return TaskPage(tasks=found[:limit], next=found[-2].task if len(found) > limit else None)

    def task(self, task: str) -> TaskDetail:
        return self.detail(self._store.history(task))

    def labels(self, task: str, version: int | None) -> list[str]:
        return self._store.files.manifest(task, self._store.resolve(task, version)).label_names

    def download(self, task: str, version: int | None) -> bytes:
        return self._store.files.read(task, self._store.resolve(task, version))

    def detail(self, history: History) -> TaskDetail:
        summary, manifest = self._describe(history.task, history.find())
        versions = [
            Version(
                version=v.version,
                digest=v.digest,
                published_at=v.at,
                published_by=v.by,
                accuracy=v.accuracy,
            )
            for v in history.versions.values()
        ]
        rollout = None
        if plan := history.rollout:
            counts = self._shadow.agreement(history).model_copy()
            rollout = Rollout(
                version=plan.version, mode=plan.mode, share=plan.share, agreement=counts
            )
        return TaskDetail(
            **dict(summary),
            revision=history.revision,
            previous=history.previous,
            rollout=rollout,
            versions=versions,
            manifest=manifest.model_dump(mode="json") if manifest else None,
        )

    def log(self, task: str, after: int) -> LogPage:
        history = self._store.history(task)
        if not history.revision:
            raise history.absent()
        last = min(after + defaults.PAGE, history.revision)
        entries = [
            LogEntry(revision=revision, **dict(entry))
            for revision in range(after + 1, last + 1)
            if (entry := self._store.entry(task, revision))
        ]
        return LogPage(entries=entries, next=last if last < history.revision else None)

    def label_change(self, history: History, new: Manifest) -> LabelChange | None:
        """From the live version. Replies give labels by name, so their order is no change."""
        old = self._describe(history.task, history.live)[1] if history.live else None
        if old is None:
            return None
        before, after = set(old.label_names), set(new.label_names)
        change = LabelChange(added=sorted(after - before), removed=sorted(before - after))
        return None if before == after else change

    def _describe(self, task: str, live: Published) -> tuple[TaskSummary, Manifest | None]:
        summary = TaskSummary(
            task=task, version=live.version, digest=live.digest, labels=[], accuracy=None
        )
        try:
            manifest = self._store.files.manifest(task, live)
        except StoreError as error:
            summary.error = str(error)
            return summary, None
        summary.labels = manifest.label_names
        summary.accuracy = manifest.evidence.metrics.get("accuracy")
        return summary, manifest

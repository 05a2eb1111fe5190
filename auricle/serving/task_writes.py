"""The calls that change tasks."""

from functools import partial
from typing import IO

from auricle import defaults
from auricle.api.inputs import Source, opened
from auricle.api.names import ADMIN, check_task_id
from auricle.api.replies import (
    Mode,
    Pruning,
    Publication,
    RolloutPlan,
    TaskDetail,
)
from auricle.api.schema import checked
from auricle.errors import BadTaskFile
from auricle.serving.runtime import Runtime
from auricle.store.files import digest_of
from auricle.store.store import Writer


class TaskWrites:
    """`by` signs their log entries. A write with a `revision` is refused at any other."""

    def __init__(self, runtime: Runtime, by: str = ADMIN) -> None:
        self._store, self._loader = runtime.store, runtime.loader
        self._catalogue, self._by = runtime.catalogue, by

    def publish(
        self,
        file: Source,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
    ) -> Publication:
        if task is not None:
            check_task_id(task)
        with opened(file) as source:
            # Read for each step, so that a large file's bytes are not held while its head loads.
            digest = digest_of(source.read())
            manifest = self._loader.offered(digest, partial(_unchanged, source, digest)).manifest
            data = _unchanged(source, digest)
        task = task or manifest.task
        published, change = self._store.publish(
            task, data, manifest, live, Writer(self._by, revision)
        )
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

    def make_live(self, task: str, version: int, *, revision: int | None = None) -> TaskDetail:
        self._loader.stored(task, self._store.resolve(task, version))
        change = self._store.make_live(task, version, Writer(self._by, revision))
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
    ) -> TaskDetail:
        plan = checked(RolloutPlan, version=version, mode=mode, share=share)
        self._loader.stored(task, self._store.resolve(task, version))
        change = self._store.start_rollout(task, plan, Writer(self._by, revision))
        return self._catalogue.detail(change.after)

    def stop_rollout(self, task: str, *, revision: int | None = None) -> TaskDetail:
        return self._catalogue.detail(
            self._store.stop_rollout(task, Writer(self._by, revision)).after
        )

    def delete(self, task: str, *, revision: int | None = None) -> None:
        change = self._store.delete(task, Writer(self._by, revision))
        self._loader.follow(change.before, change.after)

    def restore(self, task: str, *, revision: int | None = None) -> TaskDetail:
        self._loader.stored(task, self._store.history(task).last_live())
        return self._catalogue.detail(self._store.restore(task, Writer(self._by, revision)).after)

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None
    ) -> Pruning:
        change = self._store.prune(task, keep, Writer(self._by, revision))
        pruned = sorted(change.before.versions.keys() - change.after.versions.keys())
        return Pruning(task=task, pruned=pruned, revision=change.after.revision)


def _unchanged(file: IO[bytes], digest: str) -> bytes:
    file.seek(0)
    if digest_of(data := file.read()) != digest:
        raise BadTaskFile("The task file changed while it was being published. Publish it again.")
    return data

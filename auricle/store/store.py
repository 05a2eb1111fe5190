"""Tasks and their versions. Servers that share a store need no lock between them.

store.json                                  the store's format
files/TASK/DIGEST.GENERATION.safetensors    task files, named by their SHA-256
logs/TASK/00000001.json                     each task's log
keys/00000001.json                          the log of keys
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from auricle.errors import BadRequest, BadSetting, Conflict
from auricle.names import ADMIN, check_task_id, is_task_id
from auricle.replies import RolloutPlan
from auricle.store import history as entries
from auricle.store.files import Files, digest_of
from auricle.store.folder import Folder
from auricle.store.history import ENTRY, Entry, History, Published
from auricle.store.keys import Keys
from auricle.store.log import Change, Log
from auricle.store.manifest import Manifest

_MARKER = json.dumps({"format": 1}).encode()


@dataclass(frozen=True)
class Writer:
    name: str = ADMIN
    revision: int | None = None  # the write is refused if the task is at any other

    def check(self, history: History) -> None:
        if self.revision not in (None, history.revision):
            raise Conflict(
                f"The task {history.task!r} is at revision {history.revision}, not "
                f"{self.revision}. See what changed with `auricle tasks log`, then try again."
            )


_ADMIN = Writer()


class Store:
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise BadSetting("A store must be a folder. This release opens no URL as a store.")
        self._folder = Folder(Path(location).expanduser())
        self._logs: dict[str, Log[Entry, History]] = {}
        self.files = Files(self._folder)
        self.keys = Keys(self._folder)

    def initialise(self, seeds: Iterable[tuple[bytes, Manifest]]) -> None:
        """Give a new store its first tasks. An existing one is left as it is."""
        marker = self._folder.read("store.json")
        if marker is None:
            for data, manifest in seeds:
                if not self.history(manifest.task).revision:
                    self.publish(manifest.task, data, manifest)
            self._folder.create("store.json", _MARKER)
        elif marker.strip() != _MARKER:
            raise BadSetting("The store is not in format 1. Upgrade auricle, or choose another.")

    def task_ids(self) -> list[str]:
        """Every task that has a log, deleted ones too, in order."""
        return list(filter(is_task_id, self._folder.names("logs")))

    def history(self, task: str) -> History:
        log = self._log(task)
        history = log.current()
        if history.revision:  # a name that a caller made up must take no memory
            self._logs[task] = log
        return history

    def entry(self, task: str, revision: int) -> Entry | None:
        return self._log(task).entry(revision)

    def resolve(self, task: str, version: int | None = None) -> Published:
        """The given version, or else the live one."""
        return self.history(task).find(version)

    def publish(
        self, task: str, data: bytes, manifest: Manifest, live: bool = True, by: Writer = _ADMIN
    ) -> tuple[Published, Change[History]]:
        """Add a version, unless this repeats the publish that the task already shows."""
        digest = digest_of(data)
        written: set[int] = set()

        def entry(history: History) -> Entry | None:
            if not live and history.live is None:
                raise BadRequest(
                    f"The task {task!r} has no live version to stand beside. Publish this as live."
                )
            new = Published(
                version=history.last_version + 1,
                live=live,
                digest=digest,
                generation=history.generation,
                graph=manifest.graph.name,
                accuracy=manifest.evidence.metrics.get("accuracy"),
            )
            same = repeated(history)
            # Before the log names the file. This also mends the versions that have these bytes.
            for version in [*history.versions.values(), same or new]:
                if version.digest == digest and version.generation not in written:
                    self.files.put(task, version, data)
                    written.add(version.generation)
            return None if same else new

        def repeated(history: History) -> Published | None:
            newest = None if live else history.versions.get(history.last_version)
            return next((v for v in (history.live, newest) if v and v.digest == digest), None)

        change = self._append(task, by, entry)
        return repeated(change.before) or change.after.find(change.after.last_version), change

    def make_live(self, task: str, version: int, by: Writer = _ADMIN) -> Change[History]:
        def entry(history: History) -> Entry | None:
            already = history.find(version) == history.live
            return None if already else entries.MadeLive(version=version)

        return self._append(task, by, entry)

    def start_rollout(self, task: str, plan: RolloutPlan, by: Writer = _ADMIN) -> Change[History]:
        def entry(history: History) -> Entry:
            if history.find(plan.version) == history.live:
                raise BadRequest(f"Version {plan.version} is live already. Roll out another.")
            return entries.RolloutStarted(**dict(plan))

        return self._append(task, by, entry)

    def stop_rollout(self, task: str, by: Writer = _ADMIN) -> Change[History]:
        def entry(history: History) -> Entry | None:
            history.find()
            return entries.RolloutStopped() if history.rollout else None

        return self._append(task, by, entry)

    def delete(self, task: str, by: Writer = _ADMIN) -> Change[History]:
        def entry(history: History) -> Entry:
            history.find()
            return entries.Deleted()

        return self._append(task, by, entry)

    def restore(self, task: str, by: Writer = _ADMIN) -> Change[History]:
        def entry(history: History) -> Entry | None:
            return None if history.live else entries.Restored(version=history.last_live().version)

        return self._append(task, by, entry)

    def prune(self, task: str, keep: int, by: Writer = _ADMIN) -> Change[History]:
        """Spare what is in use and `keep` more, or nothing of a deleted task."""
        if keep < 0:
            raise BadRequest("keep must be 0 or more.")

        def entry(history: History) -> Entry | None:
            if not history.revision:
                raise history.absent()
            in_use = {published.version for published in history.in_use}
            idle = sorted(
                history.versions.keys() - in_use, key=lambda n: (n == history.previous, n)
            )
            doomed = idle[: max(len(idle) - keep, 0)] if history.live else idle
            return entries.Pruned(versions=tuple(sorted(doomed))) if doomed else None

        change = self._append(task, by, entry)
        self.files.sweep(change.after)
        return change

    def _append(
        self, task: str, by: Writer, decide: Callable[[History], Entry | None]
    ) -> Change[History]:
        def signed(history: History) -> Entry | None:
            by.check(history)
            entry = decide(history)
            return entry and entry.model_copy(update={"by": by.name})

        return self._log(task).append(signed)

    def _log(self, task: str) -> Log[Entry, History]:
        known = self._logs.get(task)
        return known or Log(self._folder, f"logs/{check_task_id(task)}", ENTRY, History(task))

"""Tasks and their versions. Servers that share a store need no lock between them.

store.json                                  the store's format
files/TASK/DIGEST.GENERATION.safetensors    task files, named by their SHA-256
logs/TASK/00000001.json                     each task's log
keys/00000001.json                          the log of keys
notices/000000000001                        in a remote store, which task each write was to
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from auricle.api.names import ADMIN, check_task_id, is_task_id
from auricle.api.replies import RolloutPlan
from auricle.errors import BadRequest, BadSetting, Conflict, NotFound, StoreError, Unavailable
from auricle.store import history as entries
from auricle.store.backends.backend import open_backend
from auricle.store.change_feed import Backlog, ChangeFeed
from auricle.store.files import Files, digest_of
from auricle.store.follower import Follower
from auricle.store.history import ENTRY, Entry, History, Published
from auricle.store.keys import Keys
from auricle.store.log import Change, Log
from auricle.store.poll import Poll
from auricle.task.manifest import Manifest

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
        self._backend = open_backend(location)
        self._feed = ChangeFeed(self._backend)
        self._backlog = Backlog(lambda task: self._post(self.history(task)))
        self._follower: Follower | None = None
        self._logs: dict[str, Log[Entry, History]] = {}
        self.files = Files(self._backend)
        self.keys = Keys(self._backend)

    def exists(self) -> bool:
        marker = self._backend.read("store.json")
        if marker is not None and marker.strip() != _MARKER:
            raise BadSetting("The store is not in format 1. Upgrade auricle, or choose another.")
        return marker is not None

    def initialise(self, seeds: Iterable[tuple[bytes, Manifest]]) -> None:
        """Give a new store its first tasks. An existing one is left as it is."""
        if not self.exists():
            for data, manifest in seeds:
                if not self.history(manifest.task).revision:
                    self.publish(manifest.task, data, manifest)
            self._backend.create("store.json", _MARKER)

    def follow(self, prepare: Callable[[History, History], None]) -> None:
        """Hold a remote store's logs in memory, so that `recent` uses no network.

        `prepare` gets a task's old and new history before `recent` gives the new one.
        """
        if self._backend.remote and not self._follower:
            self._follower = Follower(
                self._feed, self._behind, lambda task: self._kept(task).refresh(prepare)
            )

    @property
    def age_s(self) -> float:
        """How out of date `recent` tasks and keys may be."""
        return max((reader.age_s for reader in self._readers), default=0)

    def close(self) -> None:
        for reader in self._readers:
            reader.stop()
        self._backlog.stop()

    @property
    def _readers(self) -> list[Follower | Poll]:
        return [reader for reader in (self._follower, self.keys.poll) if reader]

    def task_ids(self) -> list[str]:
        """Every task that has a log, deleted ones too, in order."""
        if self._follower:
            return sorted(self._logs)
        return list(filter(is_task_id, self._backend.names("logs")))

    def history(self, task: str) -> History:
        log = self._log(task)
        history = log.current()
        if history.revision:  # a name that a caller made up must take no memory
            self._logs.setdefault(task, log)
        return history

    def recent(self, task: str) -> History:
        """What a request is served from. It has this process's writes, and may lag others'."""
        return self._log(task).shown() if self._follower else self.history(task)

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
                    f"The task {task!r} has no live version yet. Publish this one as live."
                )
            new = Published(
                version=history.last_version + 1,
                live=live,
                digest=digest,
                generation=history.generation,
                graph=manifest.graph_name,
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

    def copy(self, source: "Store", task: str) -> Change[History]:
        """Bring a task up to date with another store, with its versions' numbers and its log."""

        def files(history: History) -> None:
            for version in history.versions.values():
                self.files.put(task, version, source.files.read(task, version))

        change = self._log(task).copy(source._log(task), files)
        self._announce(change.after)
        self.files.sweep(change.after)
        return change

    def _append(
        self, task: str, by: Writer, decide: Callable[[History], Entry | None]
    ) -> Change[History]:
        def signed(history: History) -> Entry | None:
            by.check(history)
            entry = decide(history)
            return entry and entry.model_copy(update={"by": by.name})

        try:
            change = self._log(task).append(signed)
        except Unavailable:  # the entry may have been written, and only the answer lost
            self._backlog.add(task)
            raise
        except (NotFound, Conflict):  # as for a second try at a delete, or at a stated revision
            with suppress(StoreError, Unavailable):
                self._announce(self.history(task))
            raise
        self._announce(change.after)
        return change

    def _announce(self, history: History) -> None:
        """Even if nothing changed: this may be a second try at a write whose notice failed."""
        with suppress(StoreError, Unavailable):
            return self._post(history)
        try:
            self._post(history)  # at once, as a command may exit before the backlog's turn
        except (StoreError, Unavailable):
            self._backlog.add(history.task)
            raise

    def _post(self, history: History) -> None:
        if self._backend.remote and history.revision:
            self._kept(history.task).show(history)
            self._feed.post(history.task, history.revision)

    def _behind(self) -> Iterator[str]:
        lengths = Counter(key.split("/")[1] for key in self._backend.walk("logs"))
        for task in filter(is_task_id, lengths):
            with suppress(StoreError):
                if self._log(task).shown().revision >= lengths[task]:
                    continue
            yield task

    def _kept(self, task: str) -> Log[Entry, History]:
        return self._logs.setdefault(task, self._log(task))

    def _log(self, task: str) -> Log[Entry, History]:
        known = self._logs.get(task)
        return known or Log(self._backend, f"logs/{check_task_id(task)}", ENTRY, History(task))

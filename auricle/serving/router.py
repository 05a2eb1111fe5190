"""Which version of a task answers a request."""

import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass

from auricle.api.replies import Classification, Detection, Embeddings
from auricle.engine.engine import LoadedTask
from auricle.engine.ticket import Ticket
from auricle.errors import BadTaskFile, StoreError, Unavailable
from auricle.serving.loader import Loader
from auricle.store.history import History, Published
from auricle.store.store import Store

_log = logging.getLogger("auricle")


@dataclass(frozen=True)
class Choice:
    history: History
    version: int
    loaded: LoadedTask
    other: Published | None  # in a roll-out, the version to compare it with

    def signed[R: (Classification, Detection, Embeddings)](self, reply: R) -> R:
        reply.task, reply.version = self.history.task, self.version
        return reply


class Router:
    def __init__(self, store: Store, loader: Loader) -> None:
        self._store, self._loader = store, loader

    def choose(self, task: str, version: int | None, ticket: Ticket) -> Choice:
        while True:
            history = self._store.recent(task)
            try:
                choice = self._choose(history, version)
            except (StoreError, Unavailable):
                # If the task has moved on, the version may just have been replaced and pruned.
                if self._store.recent(task).revision == history.revision:
                    raise
            else:
                self._loader.follow(history)
                ticket.versions[task] = choice.version
                return choice

    def follow(self, task: str, version: int | None, ticket: Ticket) -> Iterator[Choice]:
        """The same choice again and again, until the task changes."""
        while True:
            choice = self.choose(task, version, ticket)
            yield choice
            while self._store.recent(task).revision == choice.history.revision:
                yield choice

    def _choose(self, history: History, version: int | None) -> Choice:
        def load(answering: Published, other: Published | None) -> Choice:
            try:
                loaded = self._loader.stored(history.task, answering)
            except BadTaskFile as error:  # the caller sent no task file, and cannot mend this one
                which = f"Version {answering.version} of {history.task}"
                raise Unavailable(f"{which} cannot run on this server. {error}") from error
            return Choice(history, answering.version, loaded, other)

        chosen, rollout = history.find(version), history.rollout
        if rollout and version is None and random.random() < rollout.share:
            candidate = history.find(rollout.version)
            if rollout.mode == "shadow":
                return load(chosen, candidate)
            try:
                return load(candidate, chosen)
            except (StoreError, Unavailable) as error:
                _log.error("The canary of %s cannot be served. %s", history.task, error)
        return load(chosen, None)

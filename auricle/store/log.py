"""A numbered, append-only log, and the state that its entries add up to. It needs no lock."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol, Self

from pydantic import Field, TypeAdapter, ValidationError

from auricle.api.names import ADMIN
from auricle.api.schema import Closed
from auricle.errors import Conflict, StoreError
from auricle.store.backends.backend import Backend


class Signed(Closed):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str = ADMIN


class State[E](Protocol):
    @property
    def revision(self) -> int:
        """The number of entries so far."""

    def after(self, entry: E) -> Self: ...


@dataclass(frozen=True)
class Change[S: State[Any]]:
    before: S
    after: S

    @property
    def made(self) -> bool:
        return self.after is not self.before


class Log[E: Signed, S: State[Any]]:
    def __init__(self, backend: Backend, prefix: str, entries: TypeAdapter[E], empty: S) -> None:
        self._backend, self._prefix, self._entries = backend, prefix, entries
        self._known = self._shown = empty
        self._damage: str | None = None
        self._lock = threading.Lock()

    def current(self) -> S:
        """Entries never change, so it takes one look for the next one."""
        state = self._known
        while (entry := self.entry(state.revision + 1)) is not None:
            try:
                self._known = state = state.after(entry)
            except KeyError as error:
                raise self._damaged(state.revision + 1) from error
        return state

    def shown(self) -> S:
        """The state as of the last `refresh` or `show`. It reads nothing."""
        if damage := self._damage:
            raise StoreError(damage)
        return self._shown

    def show(self, state: S) -> None:
        with self._lock:  # never back, or a slow read could undo a revocation
            if state.revision >= self._shown.revision:
                self._shown, self._damage = state, None

    def refresh(self, prepare: Callable[[S, S], None] = lambda old, new: None) -> None:
        try:
            state = self.current()
        except StoreError as error:
            self._damage = str(error)
            raise
        prepare(self._shown, state)
        self.show(state)

    def entry(self, number: int) -> E | None:
        data = self._backend.read(self._key(number))
        try:
            return None if data is None else self._entries.validate_json(data)
        except ValidationError as error:
            raise self._damaged(number) from error

    def append(self, decide: Callable[[S], E | None]) -> Change[S]:
        """A writer that loses the race for a number reads the winner's entry and decides again."""
        while True:
            state = self.current()
            if (entry := decide(state)) is None:
                return Change(state, state)
            if self._backend.create(self._key(state.revision + 1), self._entries.dump_json(entry)):
                return Change(state, state.after(entry))

    def copy(self, source: "Log[E, S]", before: Callable[[S], None] = lambda _: None) -> Change[S]:
        """Add the entries that this lacks. `before` gets the source's state, if there are any."""
        mine, theirs = self.current(), source.current()
        for number in range(1, min(mine.revision, theirs.revision) + 1):
            self._agree(source, number)
        if mine.revision >= theirs.revision:
            return Change(mine, mine)
        before(theirs)
        for number in range(mine.revision + 1, theirs.revision + 1):
            if (data := source._backend.read(source._key(number))) is None:
                raise source._damaged(number)
            if not self._backend.create(self._key(number), data):
                self._agree(source, number)
        return Change(mine, theirs)

    def _agree(self, source: "Log[E, S]", number: int) -> None:
        """Whoever signed them and when, as each new store publishes the shipped tasks itself."""
        mine, theirs = (
            entry and entry.model_dump(exclude=set(Signed.model_fields))
            for entry in (self.entry(number), source.entry(number))
        )
        if mine != theirs:
            raise Conflict(
                f"The two stores have different entries at {self._key(number)}, and logs cannot "
                "be merged. Copy to a new store, or publish or add what you need yourself."
            )

    def _key(self, number: int) -> str:
        return f"{self._prefix}/{number:08}.json"

    def _damaged(self, number: int) -> StoreError:
        return StoreError(
            f"The store's {self._key(number)} is damaged, or from a later release. Restore it "
            "from a backup, or upgrade auricle."
        )

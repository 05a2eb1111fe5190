"""A numbered, append-only log, and the state that its entries add up to. It needs no lock."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, Protocol, Self, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from auricle.errors import StoreError
from auricle.names import ADMIN
from auricle.schema import Closed
from auricle.store.folder import Folder

E = TypeVar("E")
E_contra = TypeVar("E_contra", contravariant=True)


class Signed(Closed):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str = ADMIN


class State(Protocol[E_contra]):
    @property
    def revision(self) -> int:
        """The number of entries so far."""

    def after(self, entry: E_contra) -> Self: ...


S = TypeVar("S", bound=State)  # type: ignore[type-arg]


@dataclass(frozen=True)
class Change(Generic[S]):
    before: S
    after: S

    @property
    def made(self) -> bool:
        return self.after is not self.before


class Log(Generic[E, S]):
    def __init__(self, folder: Folder, prefix: str, entries: TypeAdapter[E], empty: S) -> None:
        self._folder, self._prefix, self._entries, self._known = folder, prefix, entries, empty

    def current(self) -> S:
        """Entries never change, so it takes one look for the next one."""
        state = self._known
        while (entry := self.entry(state.revision + 1)) is not None:
            try:
                self._known = state = state.after(entry)
            except KeyError as error:
                raise self._damaged(state.revision + 1) from error
        return state

    def entry(self, number: int) -> E | None:
        data = self._folder.read(self._key(number))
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
            if self._folder.create(self._key(state.revision + 1), self._entries.dump_json(entry)):
                return Change(state, state.after(entry))

    def _key(self, number: int) -> str:
        return f"{self._prefix}/{number:08}.json"

    def _damaged(self, number: int) -> StoreError:
        return StoreError(
            f"The store's {self._key(number)} is damaged, or from a later release. Restore it "
            "from a backup, or upgrade auricle."
        )

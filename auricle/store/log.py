"""A task's append-only log, and the state that its entries add up to."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from auricle.schema import Closed
from auricle.store.manifest import Digest


class _Entry(Closed):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Published(_Entry):
    """A new version, which is live from this entry on."""

    event: Literal["published"] = "published"
    version: int
    digest: Digest
    graph: str  # lets a server warm every graph without opening every task file


class MadeLive(_Entry):
    event: Literal["made_live"] = "made_live"
    version: int


class Deleted(_Entry):
    event: Literal["deleted"] = "deleted"


Entry = Published | MadeLive | Deleted
ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="event")])


@dataclass(frozen=True)
class History:
    entries: int = 0
    last_version: int = 0  # counts on through a delete, so that no number is used twice
    versions: dict[int, Published] = field(default_factory=dict)
    live: Published | None = None

    def after(self, entry: Entry) -> "History":
        entries = self.entries + 1
        match entry:
            case Published():
                versions = self.versions | {entry.version: entry}
                return History(entries, entry.version, versions, entry)
            case MadeLive():
                live = self.versions[entry.version]
                return History(entries, self.last_version, self.versions, live)
            case Deleted():
                return History(entries, self.last_version)

"""The entries of a task's log, and what they add up to."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from auricle.api.replies import RolloutPlan
from auricle.backbones.backbone import Digest
from auricle.errors import NotFound
from auricle.store.log import Signed


class Published(Signed):
    event: Literal["published"] = "published"
    version: int
    live: bool
    digest: Digest
    generation: int  # part of the file's name; see `Files.sweep`
    graph: str  # lets a server warm every graph without opening every task file
    accuracy: float | None = None  # likewise, to list every version


class MadeLive(Signed):
    event: Literal["made_live"] = "made_live"
    version: int


class RolloutStarted(Signed, RolloutPlan):
    event: Literal["rollout_started"] = "rollout_started"


class RolloutStopped(Signed):
    event: Literal["rollout_stopped"] = "rollout_stopped"


class Deleted(Signed):
    event: Literal["deleted"] = "deleted"


class Restored(Signed):
    event: Literal["restored"] = "restored"
    version: int


class Pruned(Signed):
    event: Literal["pruned"] = "pruned"
    versions: tuple[int, ...]


Entry = Published | MadeLive | RolloutStarted | RolloutStopped | Deleted | Restored | Pruned
ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="event")])


@dataclass(frozen=True)
class History:
    task: str
    revision: int = 0
    last_version: int = 0  # counts on through a delete, so that no number is used twice
    generation: int = 0  # prunes so far
    versions: dict[int, Published] = field(default_factory=dict)
    live: Published | None = None
    was_live: tuple[int, ...] = ()  # the last two that were, the latest first
    rollout: RolloutStarted | None = None

    def after(self, entry: Entry) -> "History":
        new = replace(self, revision=self.revision + 1)
        match entry:
            case Published():
                versions = self.versions | {entry.version: entry}
                new = replace(new, versions=versions, last_version=entry.version)
                return new._serving(entry) if entry.live else new
            case MadeLive() | Restored():
                return new._serving(self.versions[entry.version])
            case RolloutStarted():
                if entry.version not in self.versions:
                    raise KeyError(entry.version)
                return replace(new, rollout=entry)
            case RolloutStopped():
                return replace(new, rollout=None)
            case Deleted():
                return replace(new, live=None, rollout=None)
            case Pruned():
                gone = set(entry.versions)
                versions = {n: kept for n, kept in self.versions.items() if n not in gone}
                return replace(new, versions=versions, generation=self.generation + 1)

    def find(self, version: int | None = None) -> Published:
        """The given version, or else the live one."""
        if self.live is None:
            raise self.absent()
        if version is None:
            return self.live
        if version not in self.versions:
            raise NotFound(
                f"The task {self.task!r} has no version {version}. `auricle tasks show` lists "
                "those that are stored."
            )
        return self.versions[version]

    def last_live(self) -> Published:
        """The live version, or the one that was live when the task was deleted."""
        if not self.versions:
            raise self.absent()
        return self.versions[self.was_live[0]]

    @property
    def in_use(self) -> list[Published]:
        candidate = [self.versions[self.rollout.version]] if self.rollout else []
        return [self.live, *candidate] if self.live else []

    @property
    def previous(self) -> int | None:
        """The version that was live before this one, unless it has been pruned."""
        return next((n for n in self.was_live[1:] if n in self.versions), None)

    def absent(self) -> NotFound:
        advice = (
            "It was deleted: `auricle tasks restore` brings it back."
            if self.versions
            else "See `auricle tasks list` or GET /tasks."
        )
        return NotFound(f"There is no task {self.task!r}. {advice}")

    def _serving(self, live: Published) -> "History":
        """A roll-out compares with one live version, so it ends with it."""
        earlier = [n for n in self.was_live if n != live.version]
        return replace(self, live=live, was_live=(live.version, *earlier[:1]), rollout=None)

"""auricle in this process, with no server."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from auricle import defaults
from auricle.api.calls import Calls
from auricle.api.names import EVERY_NAMESPACE
from auricle.api.replies import LogEntry, TaskDetail, TaskSummary
from auricle.backbones.backbone import Backbone
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.serving.audio_calls import AudioCalls
from auricle.serving.runtime import Runtime
from auricle.serving.task_writes import TaskWrites
from auricle.store.store import Store


class Local(AudioCalls, TaskWrites, Calls):
    """Safe to use from many threads. It can share its store with a server."""

    def __init__(
        self,
        store: str | Path | Store = defaults.STORE,
        *,
        backbone: str | Path | Sequence[str | Path | Backbone] = (),
        device: str = "auto",
        precision: defaults.Precision = "auto",
        cache_mb: int = defaults.CACHE_MB,
    ) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        backbones = Backbones(*[backbone] if isinstance(backbone, str | Path) else backbone)
        self.engine = Engine(backbones, device, precision)
        AudioCalls.__init__(self, Runtime(self.store, self.engine, cache_mb))
        TaskWrites.__init__(self, self._runtime)

    def warm(self) -> None:
        """Compile the graphs in use now. An S3 store is then followed in the background."""
        self._runtime.warm()

    def download(self, task: str, version: int | None = None) -> bytes:
        return self._catalogue.download(task, version)

    def task(self, task: str) -> TaskDetail:
        return self._catalogue.task(task)

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]:
        return self._catalogue.summaries(prefix, "", EVERY_NAMESPACE)

    def log(self, task: str) -> Iterator[LogEntry]:
        after: int | None = 0
        while after is not None:
            page = self._catalogue.log(task, after)
            yield from page.entries
            after = page.next

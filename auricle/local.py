"""auricle in this process, with no server."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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


class Unpublished(Local):
    """Runs task files, each under its ID, from a store of its own that goes when it does."""

    def __init__(self, files: Mapping[str, bytes], **options: Any) -> None:
        self.folder = TemporaryDirectory(prefix="auricle-")
        store = Store(self.folder.name)
        store.initialise([])  # without the shipped tasks
        super().__init__(store, **options)
        for task, data in files.items():
            self.publish(data, task)

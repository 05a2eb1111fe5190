"""What `Local` and `Client` can both be asked."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Unpack

from auricle import defaults
from auricle.api.inputs import Audio, Chunks, Source, Sources
from auricle.api.operating_point import EventOptions, Thresholds
from auricle.api.replies import (
    Classification,
    Detection,
    Embeddings,
    Encoding,
    LogEntry,
    Message,
    Mode,
    OutcomeList,
    Pruning,
    Publication,
    TaskDetail,
    TaskSummary,
)


class Calls(Protocol):
    """Both raise the same errors. A write with a `revision` is refused at any other.

    Audio is a path, a file's bytes, an open file, or an array with its `sample_rate`.
    """

    def classify(
        self,
        audio: Audio,
        task: str,
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> Classification: ...

    def classify_many(
        self,
        audio: Sources,
        tasks: str | Sequence[str],
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> OutcomeList:
        """Each file under each task. A file is decoded once, and its errors stop no other."""

    def detect(
        self,
        audio: Audio,
        task: str,
        *,
        sample_rate: int | None = None,
        threshold: Thresholds = None,
        version: int | None = None,
        channel: int | None = None,
        **options: Unpack[EventOptions],
    ) -> Detection: ...

    def stream(
        self,
        chunks: Chunks,
        task: str | Sequence[str],
        *,
        sample_rate: int,
        channels: int | None = None,
        encoding: Encoding | None = None,
        top_k: int = defaults.TOP_K,
        threshold: Thresholds = None,
        version: int | None = None,
        channel: int | None = None,
        **options: Unpack[EventOptions],
    ) -> Iterator[Message]:
        """Bytes or arrays in; each window's scores and each event out, once they are known."""

    def embed(
        self,
        audio: Audio,
        task: str | None = None,
        *,
        sample_rate: int | None = None,
        window_s: float | None = None,
        version: int | None = None,
        channel: int | None = None,
    ) -> Embeddings:
        """Each window's features, through a task's adapter or from the bare backbone."""

    def publish(
        self,
        file: Source,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
    ) -> Publication: ...

    def make_live(self, task: str, version: int, *, revision: int | None = None) -> TaskDetail: ...

    def start_rollout(
        self, task: str, version: int, mode: Mode, share: float, *, revision: int | None = None
    ) -> TaskDetail: ...

    def stop_rollout(self, task: str, *, revision: int | None = None) -> TaskDetail: ...

    def delete(self, task: str, *, revision: int | None = None) -> None: ...

    def restore(self, task: str, *, revision: int | None = None) -> TaskDetail: ...

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None
    ) -> Pruning: ...

    def download(self, task: str, version: int | None = None) -> bytes: ...

    def task(self, task: str) -> TaskDetail: ...

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]: ...

    def log(self, task: str) -> Iterator[LogEntry]: ...

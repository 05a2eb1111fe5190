"""One task file, ready to run in this process, to save and to publish."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Unpack

from auricle import defaults
from auricle.api.calls import Calls
from auricle.api.inputs import Audio, Chunks, Source, Sources, opened
from auricle.api.operating_point import EventOptions, Thresholds
from auricle.api.replies import (
    Classification,
    Detection,
    Embeddings,
    Message,
    OutcomeList,
    Publication,
)
from auricle.atomic import drafted
from auricle.client.client import Client
from auricle.local import Local, Unpublished
from auricle.task.file import TaskFile


class Task:
    """Its calls are `Local`'s, and answer as a server will. Safe to use from many threads.

    Audio is a path, a file's bytes, an open file, or an array with its `sample_rate`.
    """

    def __init__(
        self,
        file: Source,
        *,
        backbone: str | Path | Sequence[str | Path] | None = None,
        device: str = "auto",
        precision: defaults.Precision = "auto",
    ) -> None:
        with opened(file) as source:
            self._data = source.read()
        self.manifest = TaskFile.from_bytes(self._data).manifest
        self.id, self.labels = self.manifest.task, self.manifest.label_names
        self._backbone, self._engine = backbone, {"device": device, "precision": precision}
        self._running: Local | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Task {self.id}, with {len(self.labels)} labels>"

    def classify(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        channel: int | None = None,
    ) -> Classification:
        return self._local.classify(
            audio, self.id, sample_rate=sample_rate, top_k=top_k, channel=channel
        )

    def classify_many(
        self,
        audio: Sources,
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        channel: int | None = None,
    ) -> OutcomeList:
        """One file's error stops no other."""
        return self._local.classify_many(
            audio, self.id, sample_rate=sample_rate, top_k=top_k, channel=channel
        )

    def detect(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        threshold: Thresholds = None,
        channel: int | None = None,
        **rules: Unpack[EventOptions],
    ) -> Detection:
        return self._local.detect(
            audio, self.id, sample_rate=sample_rate, threshold=threshold, channel=channel, **rules
        )

    def stream(self, chunks: Chunks, *, sample_rate: int, **options: Any) -> Iterator[Message]:
        """With the options of `Local.stream`."""
        return self._local.stream(chunks, self.id, sample_rate=sample_rate, **options)

    def embed(
        self, audio: Audio, *, sample_rate: int | None = None, channel: int | None = None
    ) -> Embeddings:
        return self._local.embed(audio, self.id, sample_rate=sample_rate, channel=channel)

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """In a folder, and by default in this one, the file is named for the task."""
        out = task_path(path or ".", self.id)
        out.parent.mkdir(parents=True, exist_ok=True)
        with drafted(out) as draft:
            draft.write_bytes(self._data)
        return out

    def publish(
        self,
        to: str | Calls = defaults.URL,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
    ) -> Publication:
        """To a server's URL, a `Client` that has a token, or a `Local`. `task` is another ID."""
        with Client(to) if isinstance(to, str) else nullcontext(to) as target:
            return target.publish(self._data, task, live=live, revision=revision)

    @property
    def _local(self) -> Local:
        """Started on first use, as saving and publishing need no model."""
        with self._lock:
            if self._running is None:
                backbones = self._backbone or self.manifest.find_backbones().given
                files = {self.id: self._data}
                self._running = Unpublished(files, backbone=backbones, **self._engine)
            return self._running


def task_path(given: str | os.PathLike[str], task: str) -> Path:
    path = Path(given).expanduser()
    is_folder = path.is_dir() or os.fspath(given).endswith(os.sep)
    return path / f"{task}.safetensors" if is_folder else path

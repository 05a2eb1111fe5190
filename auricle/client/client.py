"""The HTTP client."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import batched
from typing import Any, Self, Unpack

import httpx

from auricle import defaults
from auricle.api.calls import Calls
from auricle.api.inputs import Audio, Chunks, Snapshot, Source, Sources, as_file, named, opened
from auricle.api.names import check_key_name, check_task_id, check_task_ids
from auricle.api.operating_point import EventOptions, EventRequest, Thresholds, format_thresholds
from auricle.api.replies import (
    Classification,
    Detection,
    Embeddings,
    Encoding,
    Key,
    KeyList,
    LogEntry,
    LogPage,
    Message,
    Mode,
    NewKey,
    Outcome,
    OutcomeList,
    Outcomes,
    Pruning,
    Publication,
    TaskDetail,
    TaskPage,
    TaskSummary,
    problem,
)
from auricle.client.transport import Transport
from auricle.errors import FILE_ERRORS


class Client(Calls):
    """Calls a server. Safe to use from many threads.

    Sends `token`, which may be a key, or else `AURICLE_KEY` or `AURICLE_ADMIN_TOKEN`. Failing
    those, it sends the token that a server saved on this machine, but only to this machine.
    A busy or absent server is tried `retries` more times, after the wait that it asks for.
    """

    def __init__(
        self,
        url: str = defaults.URL,
        *,
        token: str | None = None,
        timeout_s: float = 600,
        retries: int = 4,
    ) -> None:
        self._transport = Transport(url, token, timeout_s, retries)
        self._read, self._write = self._transport.read, self._transport.write

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def classify(
        self,
        audio: Audio,
        task: str,
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> Classification:
        query = _given(task=task, top_k=top_k, version=version, channel=channel)
        reply = self._upload("/classify", as_file(audio, sample_rate), query)
        return Classification.model_validate_json(reply)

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
        names = check_task_ids(tasks)
        query = _given(task=names, top_k=top_k, version=version, channel=channel)
        sources, outcomes = named(audio), OutcomeList()
        for batch in batched(sources, defaults.MAX_FILES):
            outcomes += self._classify_batch(batch, sample_rate, names, query)
        return outcomes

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
    ) -> Detection:
        query = _given(task=task, version=version, channel=channel)
        query |= EventRequest.of(options).model_dump()
        query["threshold"] = format_thresholds(threshold)
        reply = self._upload("/detect", as_file(audio, sample_rate), query)
        return Detection.model_validate_json(reply)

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
        from auricle.client.stream import stream  # its imports would slow every command's start

        tasks = check_task_ids(task)
        query = _given(task=tasks, version=version, channel=channel)
        query |= EventRequest.of(options).model_dump()
        query |= _given(sample_rate=sample_rate, top_k=top_k)
        query |= {"threshold": format_thresholds(threshold)}
        return stream(self._transport, chunks, channels, encoding, query)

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
        query = _given(task=task, window_s=window_s, version=version, channel=channel)
        reply = self._upload("/embed", as_file(audio, sample_rate), query)
        return Embeddings.model_validate_json(reply)

    def ready(self) -> bool:
        """Whether the server is warm. Asks once."""
        try:
            return self._transport.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._read("GET", "/metrics").decode()

    def publish(
        self,
        file: Source,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
    ) -> Publication:
        with opened(file) as source:
            parts, query = {"file": ("task.safetensors", source)}, _given(task=task, live=live)
            reply = self._write("POST", "/tasks", revision, files=parts, params=query)
        return Publication.model_validate_json(reply)

    def make_live(self, task: str, version: int, *, revision: int | None = None) -> TaskDetail:
        reply = self._write("PUT", f"{_path(task)}/live", revision, json={"version": version})
        return TaskDetail.model_validate_json(reply)

    def start_rollout(
        self, task: str, version: int, mode: Mode, share: float, *, revision: int | None = None
    ) -> TaskDetail:
        plan = {"version": version, "mode": mode, "share": share}
        reply = self._write("PUT", f"{_path(task)}/rollout", revision, json=plan)
        return TaskDetail.model_validate_json(reply)

    def stop_rollout(self, task: str, *, revision: int | None = None) -> TaskDetail:
        reply = self._write("DELETE", f"{_path(task)}/rollout", revision)
        return TaskDetail.model_validate_json(reply)

    def delete(self, task: str, *, revision: int | None = None) -> None:
        self._write("DELETE", _path(task), revision)

    def restore(self, task: str, *, revision: int | None = None) -> TaskDetail:
        return TaskDetail.model_validate_json(
            self._write("POST", f"{_path(task)}/restore", revision)
        )

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None
    ) -> Pruning:
        reply = self._write("POST", f"{_path(task)}/prune", revision, params={"keep": keep})
        return Pruning.model_validate_json(reply)

    def download(self, task: str, version: int | None = None) -> bytes:
        return self._read("GET", f"{_path(task)}/file", params=_given(version=version))

    def task(self, task: str) -> TaskDetail:
        return TaskDetail.model_validate_json(self._read("GET", _path(task)))

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]:
        after: str | None = ""
        while after is not None:
            reply = self._read("GET", "/tasks", params={"prefix": prefix, "after": after})
            page = TaskPage.model_validate_json(reply)
            yield from page.tasks
            after = page.next

    def log(self, task: str) -> Iterator[LogEntry]:
        after: int | None = 0
        while after is not None:
            reply = self._read("GET", f"{_path(task)}/log", params={"after": after})
            page = LogPage.model_validate_json(reply)
            yield from page.entries
            after = page.next

    def add_key(self, name: str, namespace: str, scopes: Sequence[str]) -> NewKey:
        grant = {"name": name, "namespace": namespace, "scopes": scopes}
        return NewKey.model_validate_json(self._write("POST", "/keys", json=grant))

    def keys(self) -> list[Key]:
        return KeyList.model_validate_json(self._read("GET", "/keys")).keys

    def revoke_key(self, name: str) -> None:
        self._write("DELETE", f"/keys/{check_key_name(name)}")

    def _upload(self, path: str, audio: Source, query: dict[str, Any]) -> bytes:
        with opened(audio) as file:
            return self._read("POST", path, params=query, content=Snapshot(file))

    def _classify_batch(
        self,
        batch: Sequence[tuple[str, Audio]],
        sample_rate: int | None,
        tasks: list[str],
        query: dict[str, Any],
    ) -> list[Outcome]:
        parts, unread = [], {}
        with ExitStack() as stack:
            for index, (_, source) in enumerate(batch):
                try:
                    file = stack.enter_context(opened(as_file(source, sample_rate)))
                    parts.append(("file", (str(index), Snapshot(file))))
                except FILE_ERRORS as error:
                    unread[index] = problem(error)
            reply = parts and self._read("POST", "/classify/many", params=query, files=parts)
        answers = iter(Outcomes.model_validate_json(reply).results if reply else ())
        return [
            Outcome(file=name, task=task, error=unread[index])
            if index in unread
            else next(answers).model_copy(update={"file": name})
            for index, (name, _) in enumerate(batch)
            for task in tasks
        ]


def _path(task: str) -> str:
    return f"/tasks/{check_task_id(task)}"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}

"""The HTTP client."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import httpx
from pydantic import ValidationError

from auricle import defaults
from auricle.errors import AuricleError, BadSetting, Unavailable
from auricle.names import check_key_name, check_task_id
from auricle.replies import (
    Classification,
    ErrorReply,
    Key,
    KeyList,
    LogEntry,
    LogPage,
    Mode,
    NewKey,
    Pruning,
    Publication,
    TaskDetail,
    TaskPage,
    TaskSummary,
)
from auricle.sources import Source, opened
from auricle.token import saved_token

_ERRORS = {error.code: error for error in AuricleError.__subclasses__()}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Client:
    """Raises the same errors as `Local`. Safe to use from many threads.

    Sends `token`, which may be a key, or else `AURICLE_KEY` or `AURICLE_ADMIN_TOKEN`. Failing
    those, it sends the token that a server saved on this machine, but only to this machine.
    A write with a `revision` is refused if the task is at any other.
    """

    def __init__(
        self, url: str = defaults.URL, *, token: str | None = None, timeout_s: float = 600
    ) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise BadSetting(f"{url!r} is not a URL: {error}") from error
        self._token = (
            token or os.environ.get("AURICLE_KEY") or os.environ.get("AURICLE_ADMIN_TOKEN")
        )
        self._local = base.host in _LOOPBACK
        self._http = httpx.Client(
            base_url=base,
            timeout=httpx.Timeout(timeout_s, connect=10),
            trust_env=not self._local,  # a proxy must not see the saved token
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def classify(
        self,
        audio: Source,
        task: str,
        *,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> Classification:
        query = _given(task=task, top_k=top_k, version=version, channel=channel)
        with opened(audio) as file:
            reply = self._send("POST", "/classify", params=query, content=file)
        return Classification.model_validate_json(reply)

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
            reply = self._send("POST", "/tasks", revision, files=parts, params=query)
        return Publication.model_validate_json(reply)

    def make_live(self, task: str, version: int, *, revision: int | None = None) -> TaskDetail:
        reply = self._send("PUT", f"{_path(task)}/live", revision, json={"version": version})
        return TaskDetail.model_validate_json(reply)

    def start_rollout(
        self, task: str, version: int, mode: Mode, share: float, *, revision: int | None = None
    ) -> TaskDetail:
        plan = {"version": version, "mode": mode, "share": share}
        reply = self._send("PUT", f"{_path(task)}/rollout", revision, json=plan)
        return TaskDetail.model_validate_json(reply)

    def stop_rollout(self, task: str, *, revision: int | None = None) -> TaskDetail:
        reply = self._send("DELETE", f"{_path(task)}/rollout", revision)
        return TaskDetail.model_validate_json(reply)

    def delete(self, task: str, *, revision: int | None = None) -> None:
        self._send("DELETE", _path(task), revision)

    def restore(self, task: str, *, revision: int | None = None) -> TaskDetail:
        return TaskDetail.model_validate_json(
            self._send("POST", f"{_path(task)}/restore", revision)
        )

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None
    ) -> Pruning:
        reply = self._send("POST", f"{_path(task)}/prune", revision, params={"keep": keep})
        return Pruning.model_validate_json(reply)

    def download(self, task: str, version: int | None = None) -> bytes:
        return self._send("GET", f"{_path(task)}/file", params=_given(version=version))

    def task(self, task: str) -> TaskDetail:
        return TaskDetail.model_validate_json(self._send("GET", _path(task)))

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]:
        after: str | None = ""
        while after is not None:
            reply = self._send("GET", "/tasks", params={"prefix": prefix, "after": after})
            page = TaskPage.model_validate_json(reply)
            yield from page.tasks
            after = page.next

    def log(self, task: str) -> Iterator[LogEntry]:
        after: int | None = 0
        while after is not None:
            reply = self._send("GET", f"{_path(task)}/log", params={"after": after})
            page = LogPage.model_validate_json(reply)
            yield from page.entries
            after = page.next

    def add_key(self, name: str, namespace: str, scopes: Sequence[str]) -> NewKey:
        grant = {"name": name, "namespace": namespace, "scopes": scopes}
        return NewKey.model_validate_json(self._send("POST", "/keys", json=grant))

    def keys(self) -> list[Key]:
        return KeyList.model_validate_json(self._send("GET", "/keys")).keys

    def revoke_key(self, name: str) -> None:
        self._send("DELETE", f"/keys/{check_key_name(name)}")

    def _headers(self, revision: int | None) -> dict[bytes, bytes]:
        if not self._token and self._local:
            with suppress(OSError):  # a caller who cannot read it may not need it
                self._token = saved_token()
        headers = {} if revision is None else {b"If-Match": b'"%d"' % revision}
        if self._token:
            headers[b"Authorization"] = f"Bearer {self._token.strip()}".encode()
        return headers

    def _send(self, method: str, path: str, revision: int | None = None, **request: Any) -> bytes:
        server = self._http.base_url.copy_with(userinfo=b"")
        try:
            response = self._http.request(method, path, headers=self._headers(revision), **request)
        except httpx.TransportError as error:
            raise Unavailable(
                f"No answer from {server} ({error}). Is `auricle serve` running there?"
            ) from error
        if response.is_success and "html" not in response.headers.get("content-type", ""):
            return response.content
        try:
            problem = ErrorReply.model_validate_json(response.content).error
        except ValidationError:
            raise Unavailable(
                f"{server} answered {response.status_code}, and not as auricle does. Check the URL."
            ) from None
        raise _ERRORS.get(problem.code, AuricleError)(problem.message)


def _path(task: str) -> str:
    return f"/tasks/{check_task_id(task)}"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}

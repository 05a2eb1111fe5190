"""The HTTP client."""

import os
from collections.abc import Iterator
from typing import Any, Self

import httpx
from pydantic import ValidationError

from auricle import defaults
from auricle.errors import AuricleError, BadSetting, Unavailable
from auricle.names import check_task_id
from auricle.replies import (
    Classification,
    ErrorReply,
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

    Writes send `token`, or else `AURICLE_ADMIN_TOKEN`. Failing both, they send the token that a
    server saved on this machine, but only to this machine.
    """

    def __init__(
        self, url: str = defaults.URL, *, token: str | None = None, timeout_s: float = 600
    ) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise BadSetting(f"{url!r} is not a URL: {error}") from error
        self._token = token or os.environ.get("AURICLE_ADMIN_TOKEN")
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

    def publish(self, file: Source, task: str | None = None) -> Publication:
        with opened(file) as source:
            parts = {"file": ("task.safetensors", source)}
            reply = self._write("POST", "/tasks", files=parts, data=_given(task=task))
        return Publication.model_validate_json(reply)

    def make_live(self, task: str, version: int) -> TaskDetail:
        reply = self._write("PUT", f"{_path(task)}/live", json={"version": version})
        return TaskDetail.model_validate_json(reply)

    def delete(self, task: str) -> None:
        self._write("DELETE", _path(task))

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

    def _write(self, method: str, path: str, **request: Any) -> bytes:
        token = self._token or (saved_token() if self._local else None)
        headers = {"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        return self._send(method, path, headers=headers, **request)

    def _send(self, method: str, path: str, **request: Any) -> bytes:
        server = self._http.base_url.copy_with(userinfo=b"")
        try:
            response = self._http.request(method, path, **request)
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

"""How the client reaches a server: its token, time-outs and retries, and errors as exceptions."""

import os
import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any

import httpx
from pydantic import ValidationError

from auricle.api.replies import ErrorReply, Problem
from auricle.client.token import saved_token
from auricle.errors import AuricleError, BadSetting, Unavailable

CONNECT_S = 10
_BACK_OFF_S = 0.1  # doubles with each retry
_ERRORS = {error.code: error for error in AuricleError.__subclasses__()}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Transport:
    def __init__(self, url: str, token: str | None, timeout_s: float, retries: int) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise BadSetting(f"{url!r} is not a URL: {error}") from error
        self.timeout_s, self._retries = timeout_s, retries
        self._token = (
            token or os.environ.get("AURICLE_KEY") or os.environ.get("AURICLE_ADMIN_TOKEN")
        )
        self.local = base.host in _LOOPBACK
        self.server = base.copy_with(userinfo=b"")
        self.http = httpx.Client(
            base_url=base,
            timeout=httpx.Timeout(timeout_s, connect=CONNECT_S),
            trust_env=not self.local,  # a proxy must not see the saved token
        )

    def authorization(self) -> dict[str, str]:
        if not self._token and self.local:
            with suppress(OSError):  # a caller who cannot read it may not need it
                self._token = saved_token()
        # Latin-1 carries the token's own UTF-8 bytes.
        token = (self._token or "").strip().encode().decode("latin-1")
        return {"Authorization": f"Bearer {token}"} if token else {}

    def read(self, method: str, path: str, **request: Any) -> bytes:
        """A request that changes nothing, and so can be sent again after any failure."""
        return self._send(method, path, {}, request, repeatable=True)

    def write(self, method: str, path: str, revision: int | None = None, **request: Any) -> bytes:
        """Sent again only if the server cannot have acted on it."""
        headers = {} if revision is None else {"If-Match": f'"{revision:d}"'}
        return self._send(method, path, headers, request, repeatable=False)

    def waited(self, attempt: int, retry_after: str | None = None) -> bool:
        """Sleeps until the next attempt, or says that there is none. Jitter parts the callers."""
        asked_s = _seconds(retry_after) if retry_after else 0
        if attempt >= self._retries or asked_s > self.timeout_s:
            return False
        time.sleep(asked_s + _BACK_OFF_S * 2 ** min(attempt, 6) * random.uniform(0.5, 1.5))
        return True

    def unreachable(self, error: Exception) -> Unavailable:
        return Unavailable(
            f"No answer from {self.server} ({error}). Is `auricle serve` running there?"
        )

    def refusal(self, status: int, body: bytes) -> AuricleError:
        try:
            return exception(ErrorReply.model_validate_json(body).error)
        except ValidationError:
            return Unavailable(
                f"{self.server} answered {status}, and not as auricle does. Check the URL."
            )

    def _send(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        request: dict[str, Any],
        repeatable: bool,
    ) -> bytes:
        sent = httpx.Headers(headers | self.authorization(), encoding="latin-1")
        for attempt in count():
            if "content" in request:  # httpx rewinds the files of a form itself
                request["content"].seek(0)
            try:
                response = self.http.request(method, path, headers=sent, **request)
            except httpx.TransportError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                broken = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
                if (unsent or (repeatable and broken)) and self.waited(attempt):
                    continue
                raise self.unreachable(error) from error
            if response.is_success and "html" not in response.headers.get("content-type", ""):
                break
            refusal = self.refusal(status := response.status_code, response.content)
            passing = repeatable and status >= 500 and isinstance(refusal, Unavailable)
            again = status == 429 or passing
            if not (again and self.waited(attempt, response.headers.get("retry-after"))):
                raise refusal
        return response.content


def exception(problem: Problem) -> AuricleError:
    return _ERRORS.get(problem.code, AuricleError)(problem.message)


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    if retry_after.isdecimal():
        return int(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except ValueError:
        return 0

"""ASGI middleware that keeps other sites' pages away from a server that their visitor can reach."""

from collections.abc import Callable, Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from auricle.errors import Forbidden

_LOCAL_NAMES = "localhost", "host.docker.internal"
_PRIVATE_DOMAINS = ".svc", ".local", ".internal"
_READS = "GET", "HEAD", "OPTIONS"  # a browser hides their replies from another site's page


def _json_refusal(_: HTTPConnection, error: Forbidden) -> Response:
    return JSONResponse({"error": {"code": error.code, "message": str(error)}}, 403)


class CrossSiteGuard:
    """Refuses a `Host` that is not expected, and any write or WebSocket from another site's page.

    A page can point its own name at this machine, and then read replies as its own (DNS
    rebinding). It cannot do that with an IP address or a local name, so those are always accepted.

    `hosts` are further names, each NAME or NAME:PORT, whose pages are trusted too. `accepts`
    is asked about any other name. `advice` ends each refusal's message.
    """

    def __init__(
        self,
        app: ASGIApp,
        hosts: Sequence[str] = (),
        *,
        accepts: Callable[[str], bool] = lambda _: False,
        advice: str = "",
        refusal: Callable[[HTTPConnection, Forbidden], Response] = _json_refusal,
    ) -> None:
        self._app, self._accepts, self._advice, self._refusal = app, accepts, advice, refusal
        self._sites = {host.lower() for host in hosts}
        self._names = {*_LOCAL_NAMES, *map(host_name, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] != "lifespan" and (problem := self._problem(scope)):
            error = Forbidden(f"{problem} {self._advice}".strip())
            answer = self._refusal(HTTPConnection(scope), error)
        await answer(scope, receive, send)

    def _problem(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host")  # a load balancer's check may send none, but no browser does
        if host and not self._expected(host_name(host)):
            return f"This server does not answer to the name {host[:100]!r}."
        if scope.get("method") not in _READS and not self._from_this_site(headers):
            return "A page from another site may not send this request."
        return None

    def _expected(self, name: str) -> bool:
        known = name in self._names or name.endswith(".localhost") or _is_address(name)
        return known or self._accepts(name)

    def _from_this_site(self, headers: Headers) -> bool:
        """Only browsers send these headers, and a page can set neither."""
        origin = headers.get("origin")
        site = (origin or "").lower().partition("://")[2]
        if site in self._sites:
            return True
        # This holds though a proxy rewrites the Host, but Chromium leaves it off a WebSocket.
        if relation := headers.get("sec-fetch-site"):
            return relation in ("same-origin", "none")
        return origin is None or site == headers.get("host", "").lower()


def host_name(host: str) -> str:
    """Without the port. Empty if it is not NAME or NAME:PORT."""
    try:
        parts = urlsplit(f"//{host}")
        _ = parts.port  # raises unless it is a number
    except ValueError:
        return ""
    whole = parts.netloc == host and parts.username is None and "*" not in host
    return (parts.hostname or "").removesuffix(".") if whole else ""


def is_private(name: str) -> bool:
    """Whether nobody can register it, as with a service's name in Compose or Kubernetes."""
    return bool(name) and ("." not in name or name.endswith(_PRIVATE_DOMAINS))


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True

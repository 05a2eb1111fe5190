"""Lets in only those who have the address that the command printed."""

import secrets

from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send


class TokenGuard:
    """The token is the first part of every path. A cookie would go to every port of this host."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        # Other users can read the command that opens a browser, so it gets an address for one use.
        self.launch_code: str | None = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._answer(scope["path"]) or self._app
        await app({**scope, "root_path": f"/{self.token}"}, receive, send)

    def _answer(self, path: str) -> Response | None:
        first, slash, _ = path.removeprefix("/").partition("/")
        home = RedirectResponse(f"/{self.token}/")
        if self.launch_code and _same(first, self.launch_code):
            self.launch_code = None
            return home
        if not _same(first, self.token):
            message = "Open the address that `auricle review` printed. Each start has a new one."
            return PlainTextResponse(message, 401)
        return None if slash else home


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())

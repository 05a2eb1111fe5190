"""The admin token's check."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from auricle.errors import Unauthorized

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def admin_only(token: str) -> Callable[[_Bearer], Awaitable[None]]:
    async def check(bearer: _Bearer) -> None:
        sent = bearer.credentials.encode("latin-1") if bearer else b""  # the header's own bytes
        if not secrets.compare_digest(sent, token.encode()):
            raise Unauthorized(
                "This needs the admin token, as `Authorization: Bearer TOKEN`. It is the server's "
                "AURICLE_ADMIN_TOKEN, or else in the file that the server names when it starts."
            )

    return check

"""Who is calling, and what they may do. Nothing here reads a request's body."""

import secrets
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, get_args

from starlette.requests import HTTPConnection

from auricle.api.names import ADMIN, EVERY_NAMESPACE, check_task_id, in_namespace
from auricle.api.replies import Scope
from auricle.cross_site import is_private
from auricle.errors import AuricleError, BadSetting, Forbidden, Unauthorized
from auricle.store.keys import Keys
from auricle_server.settings import ANY_HOST, Settings
from auricle_server.trace import CURRENT

# The header is read by hand, as a FastAPI dependency costs more than the check itself.
SCHEMES = {"bearer": {"type": "http", "scheme": "bearer"}}
REQUIRED: dict[str, Any] = {"security": [{"bearer": []}]}
OPTIONAL: dict[str, Any] = {"security": [{"bearer": []}, {}]}


@dataclass(frozen=True)
class Caller:
    name: str
    namespace: str = EVERY_NAMESPACE
    scopes: tuple[Scope, ...] = get_args(Scope)

    def reach(self, task: str) -> None:
        """The refusal is the same whether or not the task exists."""
        CURRENT.get().task = check_task_id(task)
        if not in_namespace(task, self.namespace):
            raise Forbidden(
                f"The key {self.name!r} is for the namespace {self.namespace!r}, and {task!r} is "
                "outside it. Use a key for that task."
            )


_ADMIN = Caller(ADMIN)
_ANYONE = Caller("anyone", scopes=("classify", "download", "metrics"))


class Gate:
    def __init__(self, keys: Keys, token: str, require_keys: bool) -> None:
        self._keys, self._token, self._require_keys = keys, token.encode(), require_keys
        keys.follow()  # the check runs on the event loop

    @property
    def needs_keys(self) -> bool:
        return self._require_keys or self._keys.recent().on

    def caller(self, request: HTTPConnection, *any_of: Scope, task: str | None = None) -> Caller:
        caller = self._identify(request, any_of)
        CURRENT.get().caller = caller.name
        if not any(scope in caller.scopes for scope in any_of):
            raise Forbidden(
                f"The key {caller.name!r} lacks the scope {any_of[0]!r}. Use one that has it."
            )
        if task is not None:
            caller.reach(task)
        return caller

    def admin(self, request: HTTPConnection) -> None:
        caller = self._identify(request, ())
        CURRENT.get().caller = caller.name
        if caller is not _ADMIN:
            raise Forbidden("No key can manage keys. Use the admin token.")

    def _identify(self, request: HTTPConnection, any_of: tuple[Scope, ...]) -> Caller:
        scheme, _, value = request.headers.get("authorization", "").partition(" ")
        # Latin-1 gives back the header's own bytes.
        sent = value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if secrets.compare_digest(sent, self._token):
            return _ADMIN
        ring = self._keys.recent()
        if not (ring.on or self._require_keys):
            if any(scope in _ANYONE.scopes for scope in any_of):
                return _ANYONE
            raise Unauthorized(
                "This needs the admin token, as `Authorization: Bearer TOKEN`. It is the server's "
                "AURICLE_ADMIN_TOKEN, or else in the file that the server names when it starts."
            )
        if key := ring.find(sent):
            return Caller(key.name, key.namespace, key.scopes)
        raise Unauthorized(
            "This needs a key that is not revoked, or the admin token, as `Authorization: Bearer "
            "KEY`. The server's operator makes one with `auricle keys add`."
        )


def accepts_name(settings: Settings, gate: Gate, name: str) -> bool:
    """A page that rebinds its own name to this server gains nothing once it needs a key."""
    if ANY_HOST in settings.allowed_hosts or name == settings.host.lower():
        return True
    if settings.allow_anonymous and is_private(name):
        return True
    try:
        return gate.needs_keys
    except AuricleError:  # the store is damaged
        return False


def check_exposure(settings: Settings, keys: Keys) -> None:
    if _is_loopback(settings.host) or settings.require_keys or settings.allow_anonymous:
        return
    if not keys.current().on:
        raise BadSetting(
            f"The store has no keys, so anyone who reaches {settings.host!r} could classify and "
            "download. Pass --require-keys and then run `auricle keys add`, or pass "
            "--allow-anonymous. As variables, set AURICLE_REQUIRE_KEYS or AURICLE_ALLOW_ANONYMOUS."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

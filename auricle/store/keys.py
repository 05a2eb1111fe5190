"""The keys that callers present, as a log of additions and revocations. Only hashes are kept."""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from auricle.api.replies import Grant, Key, NewKey
from auricle.backbones.backbone import Digest
from auricle.errors import BadRequest, NotFound
from auricle.store.backends.backend import Backend
from auricle.store.log import Log, Signed
from auricle.store.poll import Poll


class KeyAdded(Signed, Grant):
    event: Literal["key_added"] = "key_added"
    sha256: Digest


class KeyRevoked(Signed):
    event: Literal["key_revoked"] = "key_revoked"
    name: str


_Entry = KeyAdded | KeyRevoked
_ENTRY: TypeAdapter[_Entry] = TypeAdapter(Annotated[_Entry, Field(discriminator="event")])


@dataclass(frozen=True)
class Keyring:
    revision: int = 0
    by_name: dict[str, Key] = field(default_factory=dict)  # revoked ones too
    names: dict[str, str] = field(default_factory=dict)  # by hash

    @property
    def on(self) -> bool:
        """From the first key on, so that revoking the last one opens nothing."""
        return self.revision > 0

    def after(self, entry: _Entry) -> "Keyring":
        if isinstance(entry, KeyAdded):
            key, names = _described(entry), self.names | {entry.sha256: entry.name}
        else:
            key = self.by_name[entry.name].model_copy(update={"revoked_at": entry.at})
            names = self.names
        return Keyring(self.revision + 1, self.by_name | {key.name: key}, names)

    def find(self, secret: bytes) -> Key | None:
        key = self.by_name.get(self.names.get(_hash(secret), ""))
        return key if key and key.revoked_at is None else None


class Keys:
    def __init__(self, backend: Backend) -> None:
        self._log, self._remote = Log(backend, "keys", _ENTRY, Keyring()), backend.remote
        self.poll: Poll | None = None

    def follow(self) -> None:
        """From now on `recent` uses no network. Raises if the keys cannot be read."""
        if self._remote and not self.poll:
            self._log.refresh()
            self.poll = Poll("store's keys", self._log.refresh)

    def recent(self) -> Keyring:
        """What a request is checked against. In an outage, the keys as they last were."""
        return self._log.shown() if self.poll else self.current()

    def current(self) -> Keyring:
        return self._log.current()

    def add(self, grant: Grant) -> NewKey:
        secret = f"auricle_{secrets.token_urlsafe(32)}"

        def entry(ring: Keyring) -> KeyAdded:
            if grant.name in ring.by_name:
                raise BadRequest(
                    f"There has been a key named {grant.name!r}, and the logs know it by that "
                    "name. Choose another."
                )
            return KeyAdded(**dict(grant), sha256=_hash(secret.encode()))

        self._log.show(ring := self._log.append(entry).after)
        return NewKey(**dict(ring.by_name[grant.name]), key=secret)

    def revoke(self, name: str) -> None:
        def entry(ring: Keyring) -> KeyRevoked | None:
            if name not in ring.by_name:
                raise NotFound(f"There is no key {name[:80]!r}. See `auricle keys list`.")
            return None if ring.by_name[name].revoked_at else KeyRevoked(name=name)

        self._log.show(self._log.append(entry).after)

    def copy(self, source: "Keys") -> None:
        self._log.copy(source._log)


def _described(entry: KeyAdded) -> Key:
    return Key(name=entry.name, namespace=entry.namespace, scopes=entry.scopes, added_at=entry.at)


def _hash(secret: bytes) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret).hexdigest()

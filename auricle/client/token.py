"""The admin token that a server makes for itself, kept where its owner's commands find it."""

import secrets
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from auricle.atomic import drafted
from auricle.errors import BadSetting


def token_path() -> Path:
    return user_config_path("auricle") / "admin-token"


def saved_token() -> str | None:
    try:
        return token_path().read_text().strip() or None
    except FileNotFoundError:
        return None


def saved_or_new_token() -> str:
    path = token_path()
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Another server may start first.
            with suppress(FileExistsError), drafted(path, replace=False) as draft:
                draft.touch(0o600)
                draft.write_text(f"{secrets.token_urlsafe(32)}\n")
        token = saved_token()
    except OSError as error:
        raise BadSetting(
            f"The admin token cannot be kept in {path}: {error.strerror}. Set AURICLE_ADMIN_TOKEN."
        ) from error
    if token is None:
        raise BadSetting(f"{path} is empty. Delete it, or set AURICLE_ADMIN_TOKEN.")
    return token

"""What an operator can set. Each field is a flag of `auricle serve`, and an AURICLE_* variable."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from auricle import defaults
from auricle.api.schema import describe
from auricle.errors import BadSetting

PREFIX = "AURICLE_"
ANY_HOST = "*"


def split_backbones(names: str | Sequence[str] | None) -> list[str]:
    """The variable holds names with commas between, unless the whole of it is a folder."""
    if not isinstance(names, str):
        return list(names or ())
    return [names] if os.path.isdir(names) else [x.strip() for x in names.split(",") if x.strip()]


def _split_hosts(given: str | Sequence[str]) -> list[str]:
    joined = given if isinstance(given, str) else ",".join(given)
    return [_checked_host(host) for host in joined.replace(",", " ").split()]


def _checked_host(host: str) -> str:
    from auricle.cross_site import host_name  # every command reads this module

    if host != ANY_HOST and not host_name(host):
        raise ValueError(f"{host!r} is not NAME, NAME:PORT or {ANY_HOST}")
    return host


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field(default=defaults.HOST, description="The address to listen on.")
    port: int = Field(default=defaults.PORT, ge=0, le=65535, description="0 takes a free one.")
    store: str = Field(default=defaults.STORE, description="A folder, or s3://BUCKET/PREFIX.")
    backbone: Annotated[list[str], NoDecode, BeforeValidator(split_backbones)] = Field(
        default=[], description="A timm ViT, a Whisper or an AST, by name or folder."
    )
    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N.")
    precision: defaults.Precision = Field(
        default="auto", description="auto takes the fastest that the device gets right."
    )
    threads: int | None = Field(
        default=None, ge=1, description="Default: the container's CPU limit, or else every core."
    )
    queue: int = Field(default=128, ge=1, description="Requests in progress before a 429.")
    cache_mb: int = Field(default=defaults.CACHE_MB, ge=1, description="Memory for loaded tasks.")
    graph_cache_mb: int | None = Field(
        default=None, ge=1, description="Memory for loaded graphs. Default: from the threads."
    )
    max_upload_mb: int = Field(default=4096, ge=1, description="The largest audio upload.")
    require_keys: bool = Field(
        default=False, description="Require a key even if the store has none."
    )
    allow_anonymous: bool = Field(
        default=False, description="Listen beyond loopback though the store has no keys."
    )
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split_hosts)] = Field(
        default=[], description="A proxy's or a trusted page's NAME or NAME:PORT, with commas."
    )
    log_format: defaults.LogFormat = Field(
        default="auto", description="auto is text on a terminal, and else JSON."
    )
    log_requests: bool = Field(default=True, description="A line for each request.")
    admin_token: str = Field(default="", repr=False)  # it has no flag, which `ps` would show


def read_settings(**flags: Any) -> Settings:
    """A flag wins over its variable."""
    try:
        return Settings(**flags)
    except ValidationError as error:
        raise BadSetting(
            f"A flag or {PREFIX}* variable is not valid ({describe(error.errors())})."
        ) from None

"""What an operator can set. The command fills these from flags and AURICLE_* variables."""

from dataclasses import dataclass, field

from auricle import defaults


@dataclass(frozen=True)
class Settings:
    host: str = defaults.HOST
    port: int = defaults.PORT
    store: str = defaults.STORE
    backbone: str = defaults.BACKBONE
    device: str = "auto"
    precision: defaults.Precision = "auto"
    queue: int = defaults.QUEUE
    cache_mb: int = defaults.CACHE_MB
    max_upload_mb: int = defaults.MAX_UPLOAD_MB
    require_keys: bool = False
    allow_anonymous: bool = False
    log_format: defaults.LogFormat = "auto"
    log_requests: bool = True
    admin_token: str | None = field(default=None, repr=False)

"""`auricle serve`."""

import os
from typing import Annotated

from typer import Option

from auricle import defaults
from auricle_cli import flags


def serve(
    host: Annotated[str, Option(envvar="AURICLE_HOST")] = defaults.HOST,
    port: Annotated[int, Option(envvar="AURICLE_PORT", min=0, max=65535)] = defaults.PORT,
    store: flags.Store = defaults.STORE,
    backbone: flags.Backbone = defaults.BACKBONE,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
    queue: Annotated[
        int, Option(envvar="AURICLE_QUEUE", min=1, help="Requests in progress before a 429.")
    ] = defaults.QUEUE,
    cache_mb: Annotated[
        int, Option(envvar="AURICLE_CACHE_MB", min=1, help="Memory for loaded tasks.")
    ] = defaults.CACHE_MB,
    max_upload_mb: Annotated[
        int, Option(envvar="AURICLE_MAX_UPLOAD_MB", min=1, help="The largest audio upload.")
    ] = defaults.MAX_UPLOAD_MB,
    require_keys: Annotated[
        bool,
        Option("--require-keys", envvar="AURICLE_REQUIRE_KEYS", help="Even before the first key."),
    ] = False,
    allow_anonymous: Annotated[
        bool,
        Option(
            "--allow-anonymous",
            envvar="AURICLE_ALLOW_ANONYMOUS",
            help="Listen beyond loopback though the store has no keys.",
        ),
    ] = False,
    log_format: Annotated[
        defaults.LogFormat,
        Option(envvar="AURICLE_LOG_FORMAT", help="auto is text on a terminal, and else JSON."),
    ] = "auto",
    log_requests: Annotated[
        bool, Option(envvar="AURICLE_LOG_REQUESTS", help="A line for each request.")
    ] = True,
) -> None:
    """Serve the store's tasks over HTTP."""
    from auricle_server import app
    from auricle_server.settings import Settings

    app.serve(
        Settings(
            host=host,
            port=port,
            store=store,
            backbone=backbone,
            device=device,
            precision=precision,
            queue=queue,
            cache_mb=cache_mb,
            max_upload_mb=max_upload_mb,
            require_keys=require_keys,
            allow_anonymous=allow_anonymous,
            log_format=log_format,
            log_requests=log_requests,
            admin_token=os.environ.get("AURICLE_ADMIN_TOKEN"),  # no flag: `ps` would show it
        )
    )

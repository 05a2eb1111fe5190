"""The server as a Ray Serve application."""

import asyncio
import logging
import os
from dataclasses import fields, replace

import uvicorn
from fastapi import FastAPI
from pydantic import TypeAdapter, ValidationError
from ray import serve

from auricle import defaults
from auricle.api.schema import describe
from auricle.errors import BadSetting
from auricle.store.store import Store
from auricle_server.app import create_app, listen, uvicorn_config
from auricle_server.auth import Gate, check_exposure
from auricle_server.service import Service
from auricle_server.settings import Settings

_log = logging.getLogger("auricle")


class Replica:
    """One whole server. Its engine batches and caches adapters, so Ray is asked to do neither."""

    async def __serve_build_asgi_app__(self) -> FastAPI:
        """Ray sends a replica nothing until this returns, so it waits for the warm-up."""
        settings = replica_settings()
        store = Store(settings.store)
        check_exposure(replace(settings, host="Ray's proxy"), store.keys)
        gate = Gate(store.keys, (settings.admin_token or "").strip(), settings.require_keys)
        service = Service(settings, store)
        app = create_app(service, gate)
        await asyncio.wrap_future(service.local)
        if port := os.environ.get("AURICLE_REPLICA_PORT"):
            # Through the proxy, each scrape of /metrics would reach another replica.
            listener = listen(settings.host, int(port))
            server = uvicorn.Server(uvicorn_config(app))
            self._own_port = asyncio.create_task(server.serve([listener]))
            _log.info("The replica's own port is %d", listener.getsockname()[1])
        return app


def replica_settings() -> Settings:
    """From the variables that `auricle serve` reads, on the replica's own node."""
    names = {field.name: f"AURICLE_{field.name.upper()}" for field in fields(Settings)}
    given = {field: os.environ[name] for field, name in names.items() if os.environ.get(name)}
    for field in ("store", "admin_token"):  # by default each node would make its own
        if not given.get(field, "").strip():
            raise BadSetting(f"Set {names[field]}, to the same value on every node.")
    try:
        return TypeAdapter(Settings).validate_python(given)
    except ValidationError as error:
        raise BadSetting(
            f"An AURICLE_* variable is not valid ({describe(error.errors())})."
        ) from None


app = serve.deployment(
    serve.ingress()(Replica),
    # Over the server's own queue, so that batches form there and it is what answers 429.
    max_ongoing_requests=2 * defaults.QUEUE,
    autoscaling_config={"min_replicas": 2, "max_replicas": 20, "target_ongoing_requests": 4},
    logging_config={"enable_access_log": False},  # the server has its own
).bind()

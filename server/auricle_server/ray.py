"""The server as a Ray Serve application."""

import asyncio
import logging
import os

import uvicorn
from fastapi import FastAPI
from ray import serve

from auricle.errors import BadSetting
from auricle.store.store import Store
from auricle_server.app import create_app, listen, uvicorn_config
from auricle_server.auth import Gate, check_exposure
from auricle_server.request.streams import MAX_STREAMS
from auricle_server.request.uploads import MAX_WAITING
from auricle_server.service import Service
from auricle_server.settings import PREFIX, Settings, read_settings

_MOST_ON_A_NODE = 64  # each replica takes the first free port from AURICLE_REPLICA_PORT on

_log = logging.getLogger("auricle")


class Replica:
    """One whole server. Its engine batches and caches adapters, so Ray is asked to do neither."""

    async def __serve_build_asgi_app__(self) -> FastAPI:
        """Ray sends a replica nothing until this returns, so it waits for the warm-up."""
        settings = replica_settings()
        store = Store(settings.store)
        check_exposure(settings.model_copy(update={"host": "Ray's proxy"}), store.keys)
        gate = Gate(store.keys, settings.admin_token.strip(), settings.require_keys)
        self._service = service = Service(settings, store)
        app = create_app(service, gate)
        await asyncio.wrap_future(service.runtime)
        if port := os.environ.get("AURICLE_REPLICA_PORT"):
            # Through the proxy, each scrape of /metrics would reach another replica.
            listener = listen(settings.host, int(port), or_next=_MOST_ON_A_NODE - 1)
            server = uvicorn.Server(uvicorn_config(app))
            self._own_port = asyncio.create_task(server.serve([listener]))
            _log.info("The replica's own port is %d", listener.getsockname()[1])
        return app

    def check_health(self) -> None:
        """Ray replaces a replica if this raises."""
        self._service.check_alive()


def replica_settings() -> Settings:
    """From the variables that `auricle serve` reads, on the replica's own node."""
    settings = read_settings()
    for name in "store", "admin_token":  # by default each node would make its own
        if name not in settings.model_fields_set or not getattr(settings, name).strip():
            raise BadSetting(f"Set {PREFIX}{name.upper()}, to the same value on every node.")
    return settings


app = serve.deployment(
    serve.ingress()(Replica),
    # Over the server's own limits, so that batches form there and it is what answers 429.
    max_ongoing_requests=2 * read_settings().queue + MAX_STREAMS + MAX_WAITING,
    autoscaling_config={"min_replicas": 2, "max_replicas": 20, "target_ongoing_requests": 4},
    logging_config={"enable_access_log": False},  # the server has its own
).bind()

"""Carries the routes' work off the event loop."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.threads import limit_threads
from auricle.errors import Unavailable
from auricle.serving.runtime import Runtime
from auricle.store.store import Store
from auricle_server.settings import Settings

_PUBLISHES_AT_ONCE = 4


class Service:
    """Starts to warm up at once. Work that arrives before it is warm waits for it."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        # A thread for every admitted request, so that none waits behind a long recording, and
        # spare ones for the task routes.
        self._threads = ThreadPoolExecutor(settings.queue + 16, "auricle")
        # A publish holds its file in memory several times over, and malloc keeps that much for
        # each thread that has ever done one.
        self.publishers = ThreadPoolExecutor(_PUBLISHES_AT_ONCE, "auricle-publish")
        self.runtime: Future[Runtime] = self._threads.submit(self._start)

    @property
    def ready(self) -> bool:
        return self.runtime.done() and self.runtime.exception() is None

    def check_alive(self) -> None:
        """Raises if only a restart can make it answer again."""
        if self.ready and (fault := self.runtime.result().engine.device.fault):
            raise Unavailable(fault)

    def warm(self) -> Runtime:
        self.check_alive()
        if not self.ready:
            raise Unavailable("The server is warming up. Try again shortly.")
        return self.runtime.result()

    async def call[T](
        self, work: Callable[[Runtime], T], threads: ThreadPoolExecutor | None = None
    ) -> T:
        context = copy_context()  # so that what the work logs has the request's ID
        done = (threads or self._threads).submit(context.run, lambda: work(self.runtime.result()))
        return await asyncio.wrap_future(done)

    def _start(self) -> Runtime:
        settings = self.settings
        limit_threads(settings.threads)
        backbones = Backbones(*settings.backbone)
        engine = Engine(backbones, settings.device, settings.precision, settings.graph_cache_mb)
        runtime = Runtime(self.store, engine, settings.cache_mb)
        runtime.warm()
        gc.freeze()  # or each full collection stalls every request to walk the imported modules
        return runtime

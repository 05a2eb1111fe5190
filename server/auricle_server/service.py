"""Carries the routes' work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from auricle.local import Local
from auricle_server.admission import Admission
from auricle_server.settings import Settings

T = TypeVar("T")


class Service:
    """Starts to load the backbone at once. Work that arrives before it is warm waits for it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.admission = Admission(settings.queue)
        # A thread for every admitted request, so that none waits behind a long recording, and
        # spare ones for the task routes.
        self._threads = ThreadPoolExecutor(settings.queue + 16, "auricle")
        self.local: Future[Local] = self._threads.submit(self._start)

    @property
    def ready(self) -> bool:
        return self.local.done() and self.local.exception() is None

    async def call(self, work: Callable[[Local], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(lambda: work(self.local.result())))

    def _start(self) -> Local:
        settings = self.settings
        local = Local(
            settings.store,
            backbone=settings.backbone,
            device=settings.device,
            precision=settings.precision,
            cache_mb=settings.cache_mb,
        )
        local.warm()
        return local

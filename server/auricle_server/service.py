"""Carries the routes' work off the event loop, and turns away what would not fit in the queue."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from auricle.errors import Busy
from auricle.local import Local
from auricle_server.settings import Settings

T = TypeVar("T")


class Service:
    """Starts to load the backbone at once. Work that arrives before it is warm waits for it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.admitted = 0
        # A thread for every admitted request, so that none waits behind a long recording, and
        # spare ones for the task routes.
        self._threads = ThreadPoolExecutor(settings.queue + 16, "auricle")
        self.local: Future[Local] = self._threads.submit(self._start)

    @property
    def ready(self) -> bool:
        return self.local.done() and self.local.exception() is None

    @contextmanager
    def admit(self) -> Iterator[None]:
        """Only the event loop calls this, so the count needs no lock."""
        if self.admitted >= self.settings.queue:
            raise Busy(f"The queue of {self.settings.queue} requests is full. Try again shortly.")
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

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

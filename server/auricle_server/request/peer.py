"""A stream's socket, as its thread sees it.

Little waits here in either direction, so TCP holds up a client that sends too fast or reads too
slowly.
"""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from pydantic import BaseModel
from starlette.websockets import WebSocket, WebSocketDisconnect

from auricle.api.replies import END, ErrorMessage, problem
from auricle.engine.ticket import Ticket
from auricle.errors import Abandoned, AuricleError, BadRequest, TooSlow
from auricle_server.request.pace import Pace
from auricle_server.request.uploads import IDLE_S

_AHEAD_BYTES = 2**17
_MESSAGE_BYTES = 128  # that keeping one takes
_UNSENT = 16  # messages


class Peer:
    def __init__(self, socket: WebSocket, ticket: Ticket) -> None:
        self.pace = Pace()
        self._socket, self._ticket, self._loop = socket, ticket, asyncio.get_running_loop()
        # Audio with the time that it came, and then None for its end, or an error.
        self._inbox: queue.SimpleQueue[tuple[bytes, float] | AuricleError | None] = (
            queue.SimpleQueue()
        )
        self._read_bytes = self._taken_bytes = 0  # each has one writer, so neither needs a lock
        self._may_read = asyncio.Event()
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._may_send = threading.Semaphore(_UNSENT)
        self._closing = False

    @asynccontextmanager
    async def accepted(self) -> AsyncIterator[None]:
        await self._socket.accept()
        tasks = asyncio.create_task(self._read()), asyncio.create_task(self._write())
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self._leave()

    def chunks(self, bytes_per_s: int) -> Iterator[bytes]:
        while True:
            if self._inbox.empty():
                self.pace.caught_up()
            try:
                message = self._inbox.get(timeout=IDLE_S)
            except queue.Empty:
                raise TooSlow(f"The client sent no audio for {IDLE_S} s.") from None
            self._ticket.check()
            if message is None:
                return
            if isinstance(message, AuricleError):
                raise message
            chunk, arrived = message
            self._taken_bytes += len(chunk) + _MESSAGE_BYTES
            if not self._may_read.is_set():
                self._loop.call_soon_threadsafe(self._may_read.set)
            self.pace.take(len(chunk) / bytes_per_s, arrived)
            yield chunk

    def send(self, message: BaseModel) -> None:
        self._ticket.check()
        if not self._may_send.acquire(blocking=False):
            with self.pace.paused():
                if not self._may_send.acquire(timeout=IDLE_S):
                    raise TooSlow(f"The client read nothing for {IDLE_S} s.")
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, message.model_dump_json())

    def offer(self, message: BaseModel) -> bool:
        """From the event loop: send it if there is room."""
        if room := not self._closing and self._may_send.acquire(blocking=False):
            self._outbox.put_nowait(message.model_dump_json())
        return room

    async def close(self, code: int, error: AuricleError | None = None) -> None:
        self._closing = True
        self.pace.caught_up()
        if error:
            self._outbox.put_nowait(ErrorMessage(error=problem(error)).model_dump_json())
        with suppress(TimeoutError, WebSocketDisconnect):
            async with asyncio.timeout(1 if isinstance(error, TooSlow) else IDLE_S):
                await self._outbox.join()
                if not self._ticket.abandoned:
                    await self._socket.close(code)

    async def _read(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            if (chunk := message.get("bytes")) is None:
                wrong = BadRequest(f"Send samples as binary messages, and then the text {END!r}.")
                self._inbox.put(None if message["text"].strip() == END else wrong)
                break
            if chunk:  # an empty message is no sign of life
                self._read_bytes += len(chunk) + _MESSAGE_BYTES
                self._inbox.put((chunk, time.monotonic()))
            await self._await_room()
        while message["type"] != "websocket.disconnect":
            message = await self._socket.receive()
        self._leave()

    async def _await_room(self) -> None:
        while True:
            self._may_read.clear()
            if self._read_bytes - self._taken_bytes < _AHEAD_BYTES:
                return self._may_read.set()
            await self._may_read.wait()

    async def _write(self) -> None:
        while True:
            text = await self._outbox.get()
            try:
                if not self._ticket.abandoned:
                    await self._socket.send_text(text)
            except WebSocketDisconnect:
                self._leave()
            self._may_send.release()
            self._outbox.task_done()

    def _leave(self) -> None:
        self._ticket.abandoned = True
        self._inbox.put(Abandoned("The caller left."))
        self._may_send.release()

"""Many clients on one event loop, so that they take little of the cores that the server needs."""

import asyncio
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from auricle.api.replies import END
from benchmarks.harness.audio import RATE

CHUNK_S = 0.1

Outcomes = Counter[int | str]  # statuses, and the names of exceptions
Caller = Callable[[Outcomes], Coroutine[None, None, None]]


@contextmanager
def calling(caller: Caller, count: int) -> Iterator[Outcomes]:
    """Runs so many of the caller in the background, and cuts them off at the end."""
    outcomes, stop = Outcomes(), threading.Event()

    async def one() -> None:
        try:
            await caller(outcomes)
        except Exception as error:
            outcomes[type(error).__name__] += 1

    async def run() -> None:
        callers = asyncio.gather(*(one() for _ in range(count)))
        await asyncio.to_thread(stop.wait)
        callers.cancel()
        with suppress(asyncio.CancelledError):
            await callers

    (thread := threading.Thread(target=asyncio.run, args=(run(),))).start()
    try:
        yield outcomes
    finally:
        stop.set()
        thread.join()


def posting(request: httpx.Request, *, stall: bool = False, once: bool = False) -> Caller:
    """Sends the request again and again. With `stall`, only the first half of its body."""
    body, url = request.read(), request.url
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    head = f"POST {url.raw_path.decode()} HTTP/1.1\r\n{headers}\r\n".encode()

    async def post(outcomes: Outcomes) -> None:
        while not (once and outcomes):
            reader, writer = await asyncio.open_connection(url.host, url.port)
            with closing(writer):
                writer.writelines([head, body[: len(body) // 2] if stall else body])
                outcomes[int((await reader.readline()).split()[1])] += 1

    return post


def idling(url: str, *, empty_every_s: float | None = None) -> Caller:
    """Opens a stream, and sends it no audio."""

    async def idle(outcomes: Outcomes) -> None:
        async with _open(url) as socket:
            outcomes[101] += 1
            while empty_every_s:
                await socket.send(b"")
                await asyncio.sleep(empty_every_s)
            await socket.wait_closed()

    return idle


@dataclass
class Listened:
    """Lags are by the client's own clock: from the end of a window's audio to its message."""

    refused: bool = False
    told: bool = False
    silently_late: bool = False
    lags_s: list[float] = field(default_factory=list)


async def listen(url: str, pcm: bytes, delay_s: float, late_s: float) -> Listened:
    """Streams the audio at the pace of a microphone, which does not wait for the server."""
    found, size, warned = Listened(), round(CHUNK_S * RATE) * 2, False

    async def speak(socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            for number, at in enumerate(range(0, len(pcm), size), 1):
                await asyncio.sleep(start + number * CHUNK_S - time.monotonic())
                await socket.send(pcm[at : at + size])
            await socket.send(END)

    await asyncio.sleep(delay_s)
    try:
        async with _open(url) as socket, asyncio.TaskGroup() as group:
            start = time.monotonic()
            group.create_task(speak(socket))
            async for text in socket:
                match json.loads(text):
                    case {"type": "window", "end_s": end_s}:
                        found.lags_s.append(lag_s := time.monotonic() - start - end_s)
                        found.silently_late |= lag_s > late_s and not warned
                    case {"type": "warning", "code": "late" | "caught_up" as code}:
                        found.told, warned = True, code == "late"
                    case {"type": "error", "error": {"code": "busy"}}:
                        found.refused = True
                        break
    except InvalidStatus as error:
        if error.response.status_code != 429:
            raise
        found.refused = True
    return found


def _open(url: str) -> connect:
    address = f"{url.replace('http', 'ws')}/stream?task=keywords&sample_rate={RATE}"
    return connect(address, proxy=None, ping_interval=None, compression=None, close_timeout=1)

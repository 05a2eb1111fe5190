"""WS /stream. A thread takes one message at a time and sends each result before it goes on.

So a client that sends too fast, or reads too slowly, is held up by TCP and fills no queue here.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status

from auricle import defaults
from auricle.api.names import check_task_ids
from auricle.api.operating_point import parse_thresholds
from auricle.api.replies import END, Encoding, ErrorMessage, WindowMessage, problem
from auricle.errors import Abandoned, AuricleError, BadRequest, TooSlow
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle_server.errors import record
from auricle_server.request.intake import Intake
from auricle_server.request.parameters import Channel, Events, Threshold, TopK, Version
from auricle_server.request.uploads import IDLE_S
from auricle_server.telemetry.metrics import Metrics

T = TypeVar("T")


def stream_routes(intake: Intake, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.websocket("/stream")
    async def stream(
        socket: WebSocket,
        task: Annotated[list[str], Query()],
        sample_rate: int,
        options: Events,
        channels: int = 1,
        encoding: Encoding = "s16le",
        top_k: TopK = defaults.TOP_K,
        threshold: Threshold = None,
        version: Version = None,
        channel: Channel = None,
    ) -> None:
        tasks = check_task_ids(task)
        thresholds, peer = parse_thresholds(threshold), _Peer(socket)

        def chunks() -> Iterator[bytes]:
            while (chunk := peer.receive()) is not None:
                intake.authorise(socket, tasks)  # a key may have been revoked
                yield chunk

        def work(runtime: Runtime) -> None:
            for message in RequestCalls(runtime, ticket).stream(
                chunks(),
                tasks,
                sample_rate=sample_rate,
                channels=channels,
                encoding=encoding,
                top_k=top_k,
                threshold=thresholds,
                version=version,
                channel=channel,
                **options,
            ):
                peer.send(message.model_dump_json())
                if isinstance(message, WindowMessage):
                    metrics.streamed(message, max(message.end_s - ticket.audio_s, 0))
                    ticket.audio_s = max(message.end_s, ticket.audio_s)

        with intake.admit(socket, tasks, version) as ticket:
            await socket.accept()
            try:
                await intake.service.call(work)
            except Abandoned:
                pass
            except AuricleError as error:
                record(error)
                await peer.close(status.WS_1008_POLICY_VIOLATION, error)
            else:
                await peer.close(status.WS_1000_NORMAL_CLOSURE)

    return router


class _Peer:
    """The socket, as a worker thread sees it."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._loop = socket, asyncio.get_running_loop()
        self._gone = False

    def receive(self) -> bytes | None:
        """None at the end of the audio."""
        message = self._wait(self._socket.receive)
        self._gone = message["type"] == "websocket.disconnect"
        self._check()
        if message.get("bytes") is None and message["text"].strip() != END:
            raise BadRequest(f"Send samples as binary messages, and then the text {END!r}.")
        return message.get("bytes")

    def send(self, text: str) -> None:
        self._check()
        self._wait(lambda: self._socket.send_text(text))

    async def close(self, code: int, error: AuricleError | None = None) -> None:
        with suppress(TimeoutError, WebSocketDisconnect):
            async with asyncio.timeout(1 if isinstance(error, TooSlow) else IDLE_S):
                if error:
                    await self._socket.send_text(
                        ErrorMessage(error=problem(error)).model_dump_json()
                    )
                await self._socket.close(code)

    def _check(self) -> None:
        if self._gone:
            raise Abandoned("The caller left.")

    def _wait(self, step: Callable[[], Awaitable[T]]) -> T:
        async def bounded() -> T:
            async with asyncio.timeout(IDLE_S):
                return await step()

        try:
            return asyncio.run_coroutine_threadsafe(bounded(), self._loop).result()
        except TimeoutError:
            raise TooSlow(f"The client neither sent nor read for {IDLE_S} s.") from None
        except WebSocketDisconnect:
            raise Abandoned("The caller left.") from None

"""The client's side of WS /stream."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from itertools import count
from socket import SHUT_RDWR
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from auricle.api.inputs import Chunks, raw_samples
from auricle.api.replies import END, Encoding, ErrorMessage, Message
from auricle.client.transport import CONNECT_S, Transport, exception
from auricle.errors import Busy, Unavailable

_MESSAGE: TypeAdapter[Message | ErrorMessage] = TypeAdapter(
    Annotated[Message | ErrorMessage, Field(discriminator="type")]
)
_PIECE_BYTES = 2**20


def stream(
    transport: Transport,
    chunks: Chunks,
    channels: int | None,
    encoding: Encoding | None,
    query: dict[str, Any],
) -> Iterator[Message]:
    """A thread sends the chunks, so that results arrive while it waits for the next."""
    raw = raw_samples(chunks, channels, encoding)
    query = query | {"channels": raw.channels, "encoding": raw.encoding}
    with ExitStack() as stack:
        socket = _connect(transport, query, stack)
        stack.callback(_hang_up, socket)
        sent: Future[None] = Future()
        threading.Thread(target=_send, args=(socket, raw.chunks, sent), daemon=True).start()
        try:
            while True:
                message = _MESSAGE.validate_json(socket.recv(transport.timeout_s))
                if isinstance(message, ErrorMessage):
                    raise exception(message.error)
                yield message
        except (ConnectionClosed, TimeoutError) as error:
            if socket.close_code != 1000:
                raise transport.unreachable(error) from error
        sent.result()


def _connect(transport: Transport, query: dict[str, Any], stack: ExitStack) -> ClientConnection:
    url = transport.http.build_request("GET", "/stream", params=query).url
    for attempt in count():
        try:
            opening = connect(
                str(url.copy_with(scheme=url.scheme.replace("http", "ws"))),
                additional_headers=transport.authorization(),
                proxy=None if transport.local else True,
                open_timeout=CONNECT_S,
                ping_interval=None,  # a ping waits behind the audio that back-pressure holds up
                compression=None,
            )
            return stack.enter_context(opening)
        except InvalidStatus as error:
            response = error.response
            refusal = transport.refusal(response.status_code, bytes(response.body))
            again = isinstance(refusal, Busy | Unavailable)
            if not (again and transport.waited(attempt, response.headers.get("retry-after"))):
                raise refusal from None
        except (OSError, WebSocketException) as error:
            if not transport.waited(attempt):
                raise transport.unreachable(error) from error
    raise AssertionError


def _hang_up(socket: ClientConnection) -> None:
    """For a caller who leaves early: a closing handshake would wait behind all the audio sent."""
    with suppress(OSError):
        socket.socket.shutdown(SHUT_RDWR)


def _send(socket: ClientConnection, chunks: Iterable[bytes], sent: Future[None]) -> None:
    """If the chunks fail, the audio so far still gets its results, and then the error is raised."""
    try:
        for data in chunks:
            for start in range(0, len(data), _PIECE_BYTES):
                socket.send(data[start : start + _PIECE_BYTES])
        sent.set_result(None)
    except BaseException as error:
        sent.set_exception(error)
    with suppress(ConnectionClosed):
        socket.send(END)

"""WS /stream. Each stream has a thread, and no place in the queue of requests."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, status

from auricle import defaults
from auricle.api.names import check_task_ids
from auricle.api.operating_point import parse_thresholds
from auricle.api.replies import Encoding, WindowMessage
from auricle.audio.pcm import frame_bytes
from auricle.errors import Abandoned, AuricleError
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle_server.errors import record
from auricle_server.request.intake import Intake
from auricle_server.request.parameters import Channel, Events, Threshold, TopK, Version
from auricle_server.request.peer import Peer
from auricle_server.request.streams import OpenStream
from auricle_server.telemetry.metrics import Metrics

_COST_LASTS_S = 5  # it changes with a swap, and with the machine's load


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
        thresholds, ticket = parse_thresholds(threshold), intake.ticket(socket, tasks, version)
        peer = Peer(socket, ticket)
        state = OpenStream(tuple(tasks), ticket, peer.pace, peer.offer)

        def chunks(calls: RequestCalls) -> Iterator[bytes]:
            cost = partial(calls.stream_cost, tasks, version)
            state.cost, costed = cost(retime=True), time.monotonic()
            for chunk in peer.chunks(sample_rate * frame_bytes(channels, encoding)):
                intake.authorise(socket, tasks)  # a key may have been revoked
                if time.monotonic() - costed > _COST_LASTS_S:
                    state.cost, costed = cost(retime=False), time.monotonic()  # or it would lag
                if not state.started:
                    intake.streams.start(state)
                yield chunk

        def work(runtime: Runtime) -> None:
            calls = RequestCalls(runtime, ticket)
            for message in calls.stream(
                chunks(calls),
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
                peer.send(message)
                if isinstance(message, WindowMessage):
                    peer.pace.answered(message.end_s)
                    state.heard(message)
                    metrics.streamed(message, max(message.end_s - ticket.audio_s, 0))
                    ticket.audio_s = max(message.end_s, ticket.audio_s)

        with intake.streams.admit(state):
            async with peer.accepted():
                try:
                    await intake.service.call(work, intake.streams.threads)
                except Abandoned:
                    pass
                except AuricleError as error:
                    record(error)
                    await peer.close(status.WS_1008_POLICY_VIOLATION, error)
                else:
                    await peer.close(status.WS_1000_NORMAL_CLOSURE)

    return router

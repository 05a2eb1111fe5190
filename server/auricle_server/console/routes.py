"""The console's page and its socket."""

from pathlib import Path

from fastapi import APIRouter, WebSocket

from auricle.viewer.pages import page_routes
from auricle_server.console.session import Session
from auricle_server.console.spool import Spools
from auricle_server.request.intake import Intake
from auricle_server.telemetry.metrics import Metrics


def console_routes(intake: Intake, metrics: Metrics) -> APIRouter:
    router = page_routes(Path(__file__).with_name("static"), "console")
    spools = Spools(intake.max_bytes(None))

    @router.websocket("/console/recording")
    async def console_recording(socket: WebSocket) -> None:
        await Session(socket, intake, metrics, spools).run()

    return router

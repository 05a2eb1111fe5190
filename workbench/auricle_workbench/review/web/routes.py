"""The page's calls. Each names the stretch that it means, so the server has no "current hit"."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from auricle import defaults
from auricle.api.names import check_task_id
from auricle.api.replies import Publication
from auricle.api.schema import Closed
from auricle.errors import BadRequest, TooLarge
from auricle_workbench.learn import Estimate
from auricle_workbench.review.saving import TaskFolder, publish
from auricle_workbench.review.session import Order, Session
from auricle_workbench.review.thresholds import Threshold
from auricle_workbench.review.web.replies import File, Moment, State, state_of
from auricle_workbench.spans import Span

MAX_UPLOAD_MB = 100
_SHORTEST_S = 0.02


class Stretch(Closed):
    file: str
    start_s: float = Field(ge=0)
    end_s: float


class Answer(Stretch):
    band_hz: tuple[float, float] | None = None
    asked: str
    label: str | None
    stratum: str = Field(default="", pattern=r"^([A-Za-z][ -~]{0,99})?$")


class Wanted(Closed):
    label: str
    order: Order
    skipped: list[Stretch] = Field(default=[], max_length=1000)


class Chosen(Closed):
    label: str
    threshold: Threshold


class Saving(Closed):
    task: str
    labels: dict[str, float | None]  # each with its threshold, if the user chose one
    replace: bool = False


class Publishing(Saving):
    url: str
    token: str = ""


class Decided(BaseModel):
    decision: Moment
    state: State


class Saved(BaseModel):
    path: str
    command: str  # that runs it on the recordings


def review_routes(session: Session) -> APIRouter:
    router, recordings = APIRouter(prefix="/api"), session.recordings
    folder = TaskFolder(session.table.path.parent)

    @router.get("/state")
    def state() -> State:
        return state_of(session)

    @router.get("/recordings")
    def files() -> list[File]:
        return [File.of(file) for file in recordings.files]

    @router.get("/server")
    def server() -> str:
        return os.environ.get("AURICLE_URL") or defaults.URL

    @router.post("/retry")
    def retry() -> State:
        for job in session.jobs:
            if job.error:
                job.start()
        return state_of(session)

    @router.post("/example")
    async def example(request: Request, name: str) -> File:
        async with _uploaded(request) as upload:
            return File.of(await run_in_threadpool(recordings.keep_example, upload, name))

    @router.post("/detect")
    async def detect(request: Request) -> State:
        async with _uploaded(request) as upload:
            await run_in_threadpool(session.detect_with, upload.read_bytes())
        return await run_in_threadpool(state_of, session)

    @router.post("/hits")
    def hits(wanted: Wanted) -> list[Moment]:
        files = ((recordings.find(x.file), x) for x in wanted.skipped)
        skipped = [Span(file.path, x.start_s, x.end_s) for file, x in files if file]
        found = session.hits(wanted.label, wanted.order, skipped)
        return [Moment.of(hit.span, recordings, hit.stratum) for hit in found]

    @router.get("/decisions")
    def decisions(file: str) -> list[Moment]:
        path = recordings.get(file).path
        return [Moment.decided(x, recordings) for x in session.decisions() if x.span.file == path]

    @router.post("/decide")
    def decide(answer: Answer) -> Decided:
        file = recordings.get(answer.file)
        end_s = min(answer.end_s, file.duration_s or answer.end_s)
        if end_s - answer.start_s < _SHORTEST_S:
            raise BadRequest(f"That stretch of {file.name} is too short. Draw a wider box.")
        span = Span(file.path, answer.start_s, end_s, answer.band_hz)
        decision = session.decide(span, answer.asked, answer.label, answer.stratum)
        return Decided(decision=Moment.decided(decision, recordings), state=state_of(session))

    @router.post("/undo")
    def undo(shown: Moment) -> State:
        for decision in (entry.decision for entry in session.table.read().entries):
            is_near = decision.span.start_s == shown.start_s
            if is_near and Moment.decided(decision, recordings) == shown:
                session.table.remove(decision)
                break
        return state_of(session)

    @router.get("/estimate")
    def estimate(label: str) -> Estimate | None:
        return session.estimate(label)

    @router.post("/threshold")
    def threshold(chosen: Chosen) -> State:
        session.thresholds.choose(chosen.label, chosen.threshold)
        return state_of(session)

    @router.post("/save")
    def save(saving: Saving) -> Saved:
        task = session.task(check_task_id(saving.task), saving.labels)
        path = folder.save(task, replace=saving.replace)
        return Saved(path=str(path), command=session.detect_command(path))

    @router.post("/publish")
    def publish_task(saving: Publishing) -> Publication:
        task = session.task(check_task_id(saving.task), saving.labels)
        return publish(task, saving.url, saving.token, replace=saving.replace)

    return router


@asynccontextmanager
async def _uploaded(request: Request) -> AsyncIterator[Path]:
    with NamedTemporaryFile(prefix="auricle-") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > MAX_UPLOAD_MB * 2**20:
                raise TooLarge(f"The page takes files of up to {MAX_UPLOAD_MB} MB.")
            file.write(chunk)
        file.flush()
        yield Path(file.name)

"""What the server, the client and in-process calls return, and the bodies that they take."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from auricle.api.names import ADMIN, EVERY_NAMESPACE, KEY_NAME, NAMESPACE
from auricle.api.schema import Closed
from auricle.errors import AuricleError, BadAudio

if TYPE_CHECKING:
    from pandas import DataFrame

Status = Literal["ok", "uncertain", "background", "silence"]
Encoding = Literal["s16le", "f32le"]
WarningCode = Literal["band", "late", "caught_up", "ongoing"]
Mode = Literal["canary", "shadow"]
Scope = Literal["classify", "download", "publish", "metrics"]


class Prediction(BaseModel):
    label: str
    score: float


class Span(BaseModel):
    start_s: float
    end_s: float
    level_dbfs: float | None = Field(description="RMS level; null for digital silence")


class Segment(Span):
    predictions: list[Prediction]


class Classification(BaseModel):
    task: str
    version: int
    status: Status
    label: str | None = Field(description="Null only for digital silence")
    score: float | None
    duration_s: float
    predictions: list[Prediction]
    warnings: list[str]
    segments: list[Segment]

    def to_pandas(self, *, segments: bool = False) -> "DataFrame":
        """A row for each prediction: of the whole clip, or of each of its segments."""
        if not segments:
            return _frame(map(dict, self.predictions), label="string", score="float")
        rows = (dict(x) | dict(p) for x in self.segments for p in x.predictions)
        return _frame(rows, start_s="float", end_s="float", label="string", score="float")


class Problem(BaseModel):
    code: str
    message: str


def problem(error: Exception) -> Problem:
    if isinstance(error, AuricleError):
        return Problem(code=error.code, message=str(error))
    cause = getattr(error, "strerror", None) or error
    return Problem(code=BadAudio.code, message=f"The file cannot be read: {cause}.")


class Outcome(BaseModel):
    """One file under one task. It has a result or an error."""

    file: str
    task: str
    result: Classification | None = None
    error: Problem | None = None


class OutcomeList(list[Outcome]):
    def to_pandas(self) -> "DataFrame":
        """A row for each file under each task, with its label or its error."""
        rows = (
            dict(x) | dict(x.result or ()) | {"error": x.error and x.error.message} for x in self
        )
        types = {
            "file": "string",
            "task": "string",
            "version": "Int64",
            "label": "string",
            "score": "float",
        }
        return _frame(rows, **types, status="string", duration_s="float", error="string")


class Outcomes(BaseModel):
    results: list[Outcome] = Field(description="By file, and then by task, in the order given")


class Event(BaseModel):
    label: str
    score: float
    start_s: float
    end_s: float
    status: Literal["ok", "uncertain"]


class Detection(BaseModel):
    task: str
    version: int
    events: list[Event] = Field(description="In order of their start")
    duration_s: float
    band_hz: tuple[float, float] = Field(description="What the task listens to")
    warnings: list[str]

    def to_pandas(self) -> "DataFrame":
        """A row for each event."""
        rows = map(dict, self.events)
        return _frame(
            rows, start_s="float", end_s="float", label="string", score="float", status="string"
        )


class WindowMessage(Segment):
    type: Literal["window"] = "window"
    task: str = ""  # an earlier release's server sends none
    version: int


class EventMessage(Event):
    type: Literal["event"] = "event"
    task: str = ""
    version: int


class WarningMessage(BaseModel):
    type: Literal["warning"] = "warning"
    task: str = ""
    version: int
    code: WarningCode = "band"
    message: str
    lag_s: float | None = Field(default=None, description="How far behind the server is")
    event: Event | None = Field(default=None, description="An ongoing one, as far as it has come")


class ErrorMessage(BaseModel):
    type: Literal["error"] = "error"
    error: Problem


Message = WindowMessage | EventMessage | WarningMessage
END = "end"  # what a client sends after a stream's last samples


class Embedded(Span):
    embedding: list[float] | None = Field(description="Null for digital silence")


class Embeddings(BaseModel):
    task: str | None = Field(description="Null for the bare backbone")
    version: int | None
    duration_s: float
    warnings: list[str]
    segments: list[Embedded]

    def to_pandas(self) -> "DataFrame":
        """A row for each segment."""
        rows = map(dict, self.segments)
        return _frame(rows, start_s="float", end_s="float", level_dbfs="float", embedding="object")


class LabelChange(BaseModel):
    added: list[str]
    removed: list[str]


class Publication(BaseModel):
    task: str
    version: int
    digest: str
    created: bool = Field(description="False when these bytes were already there")
    live: bool
    revision: int
    labels_changed: LabelChange | None = Field(description="From the version that was live")


class Pruning(BaseModel):
    task: str
    pruned: list[int]
    revision: int


class RolloutPlan(Closed):
    version: int = Field(ge=1, strict=True, description="The candidate")
    mode: Mode
    share: float = Field(gt=0, le=1, strict=True, description="Of the requests")


class Agreement(BaseModel):
    """Counted by the server that answers, since it started."""

    compared: int = 0
    agreed: int = Field(default=0, description="Both versions gave the same label")
    dropped: int = Field(default=0, description="Too large to copy, or there was no idle moment")


class Rollout(BaseModel):
    version: int
    mode: Mode
    share: float
    agreement: Agreement


class Version(BaseModel):
    version: int
    digest: str
    published_at: datetime
    published_by: str
    accuracy: float | None


class TaskSummary(BaseModel):
    task: str
    version: int = Field(description="The live version, which the other fields describe")
    digest: str
    labels: list[str]
    accuracy: float | None = Field(description="Measured in training, on held-out clips")
    error: str | None = Field(default=None, description="Why the live file cannot be read")


class TaskDetail(TaskSummary):
    revision: int = Field(description="The length of the task's log, and its ETag")
    previous: int | None = Field(description="The version that was live before this one")
    rollout: Rollout | None
    versions: list[Version]
    manifest: dict[str, Any] | None


class TaskPage(BaseModel):
    tasks: list[TaskSummary]
    next: str | None = Field(description="Pass as `after` for the next page; null on the last")


class LogEntry(BaseModel):
    """Also has the fields of its event."""

    model_config = ConfigDict(extra="allow")

    revision: int
    event: str
    at: datetime
    by: str


class LogPage(BaseModel):
    entries: list[LogEntry]
    next: int | None = Field(description="Pass as `after` for the next page; null on the last")


class Grant(Closed):
    name: str = Field(pattern=KEY_NAME)
    namespace: str = Field(pattern=NAMESPACE, description="* for all; empty for tasks with none")
    scopes: tuple[Scope, ...] = Field(min_length=1, max_length=4)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name == ADMIN:
            raise ValueError(f"the logs call the admin token {ADMIN!r}, so choose another name")
        if "metrics" in self.scopes and self.namespace != EVERY_NAMESPACE:
            raise ValueError("metrics name every task, so their key needs the namespace *")
        return self


class Key(BaseModel):
    name: str
    namespace: str
    scopes: tuple[Scope, ...]
    added_at: datetime
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str = Field(repr=False, description="The secret. Only its hash is kept")


class KeyList(BaseModel):
    keys: list[Key]


class ErrorReply(BaseModel):
    error: Problem


def _frame(rows: Iterable[dict[str, Any]], **types: str) -> "DataFrame":
    """With no rows it has the same columns and types, so that frames can be joined."""
    import pandas  # an extra, and slow to load

    return pandas.DataFrame(list(rows), columns=list(types)).astype(types)

"""What the server, the client and in-process calls return."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

Status = Literal["ok", "uncertain", "background", "silence"]


class Prediction(BaseModel):
    label: str
    score: float


class Segment(BaseModel):
    start_s: float
    end_s: float
    level_dbfs: float | None = Field(description="RMS level; null for digital silence")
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


class Publication(BaseModel):
    task: str
    version: int
    digest: str
    created: bool = Field(description="False when these bytes were already live")


class Version(BaseModel):
    version: int
    digest: str
    published_at: datetime


class TaskSummary(BaseModel):
    task: str
    version: int = Field(description="The live version, which the other fields describe")
    digest: str
    labels: list[str]
    accuracy: float | None = Field(description="Measured in training, on held-out clips")
    error: str | None = Field(default=None, description="Why the live file cannot be read")


class TaskDetail(TaskSummary):
    versions: list[Version]
    manifest: dict[str, Any] | None


class TaskPage(BaseModel):
    tasks: list[TaskSummary]
    next: str | None = Field(description="Pass as `after` for the next page; null on the last")


class Problem(BaseModel):
    code: str
    message: str


class ErrorReply(BaseModel):
    error: Problem

"""What the page is told."""

import math
from collections import Counter
from typing import Self

from pydantic import BaseModel

from auricle_workbench.review.recordings import AudioFile, Recordings, file_id
from auricle_workbench.review.session import Session
from auricle_workbench.spans import Decision, Span

_RECENT = 6


class File(BaseModel):
    file: str  # its ID
    name: str
    duration_s: float | None

    @classmethod
    def of(cls, file: AudioFile) -> Self:
        return cls(file=file.id, name=file.name, duration_s=file.duration_s)


class Moment(BaseModel):
    """A hit, or with `asked` a decision on one."""

    file: str
    name: str
    start_s: float
    end_s: float | None  # None: the end of the file
    band_hz: tuple[float, float] | None
    playable: bool
    stratum: str = ""
    asked: str | None = None
    label: str | None = None

    @classmethod
    def of(cls, span: Span, recordings: Recordings, stratum: str = "") -> Self:
        return cls(
            file=file_id(span.file),
            name=recordings.name_of(span.file),
            start_s=span.start_s,
            end_s=span.end_s if math.isfinite(span.end_s) else None,
            band_hz=span.band_hz,
            playable=recordings.at(span.file) is not None,
            stratum=stratum,
        )

    @classmethod
    def decided(cls, decision: Decision, recordings: Recordings) -> Self:
        moment = cls.of(decision.span, recordings, decision.stratum)
        return moment.model_copy(update={"asked": decision.asked, "label": decision.label})


class LabelState(BaseModel):
    name: str
    yes: int  # that it is taught with
    no: int
    checked: int  # answers in its fair sample
    example: Moment  # its first yes, or else its first that may be played


class JobState(BaseModel):
    title: str
    share: float | None
    left_s: float | None
    error: str | None


class State(BaseModel):
    table: str
    rows: int
    labels: list[LabelState]
    thresholds: dict[str, float]  # that the user chose, by label
    recent: list[Moment]  # the newest first
    recordings: int
    duration_s: float
    problems: dict[str, str]
    indexed: bool
    jobs: list[JobState]
    example: File | None  # the command's, until the table has it
    task: str | None
    detected: dict[str, int]


def state_of(session: Session) -> State:
    contents, recordings = session.table.read(), session.recordings
    jobs = [
        JobState(title=job.title, share=job.share, left_s=job.left_s, error=job.error)
        for job in session.jobs
        if job.busy or job.error
    ]
    reviewed = [entry.decision for entry in contents.entries if entry.reviewed]
    example, detections = session.example, session.detections
    if example and any(x.decision.span.file == example.path for x in contents.entries):
        example = None
    lost = "The table names it, and it is not there. Its rows are kept, and not learnt."
    return State(
        table=str(session.table.path),
        rows=len(contents.table.rows),
        labels=_labels(session.decisions(), recordings),
        thresholds=session.thresholds.read(),
        recent=[Moment.decided(x, recordings) for x in reversed(reviewed[-_RECENT:])],
        recordings=len(recordings.files),
        duration_s=sum(file.duration_s or 0 for file in recordings.files),
        problems=recordings.problems | dict.fromkeys(contents.missing, lost),
        indexed=session.index is not None,
        jobs=jobs,
        example=File.of(example) if example else None,
        task=detections.task.id if detections else None,
        detected={x: len(hits) for x, hits in [*detections.hits.items()]} if detections else {},
    )


def _labels(decisions: list[Decision], recordings: Recordings) -> list[LabelState]:
    taught = [x for x in decisions if not x.stratum]
    yes = Counter(x.label for x in taught)
    no = Counter(x.asked for x in taught if x.label != x.asked)
    checked = Counter(x.asked for x in decisions if x.stratum)
    examples: dict[str, Moment] = {}
    for x in taught:
        if x.label and (x.label not in examples or not examples[x.label].playable):
            examples[x.label] = Moment.decided(x, recordings)
    return [
        LabelState(name=x, yes=yes[x], no=no[x] + no[""], checked=checked[x], example=example)
        for x, example in examples.items()
    ]

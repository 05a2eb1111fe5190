"""The parameters that several routes take. A task's revision is its `ETag` and `If-Match`."""

import re
from typing import Annotated

from fastapi import Depends, Header, Query, Response

from auricle.api.operating_point import ABOUT, EventOptions
from auricle.api.replies import Pruning, Publication, TaskDetail
from auricle.errors import BadRequest

TopK = Annotated[int, Query(ge=1)]
Version = Annotated[int | None, Query(ge=1, description="Default: the live one")]
Channel = Annotated[int | None, Query(ge=0, description="From 0. Default: a mix")]
Threshold = Annotated[
    list[str] | None, Query(description="0.7 for every label, or dog:0.7 for one. Repeatable")
]


async def _event_options(
    max_gap_s: Annotated[float | None, Query(description=ABOUT["max_gap_s"])] = None,
    min_duration_s: Annotated[float | None, Query(description=ABOUT["min_duration_s"])] = None,
    min_windows: Annotated[int | None, Query(description=ABOUT["min_windows"])] = None,
    edge_db: Annotated[float | None, Query(description=ABOUT["edge_db"])] = None,
    keep_steady: Annotated[bool | None, Query(description=ABOUT["keep_steady"])] = None,
    keep_uncertain: Annotated[bool, Query(description=ABOUT["keep_uncertain"])] = False,
) -> EventOptions:
    return EventOptions(
        max_gap_s=max_gap_s,
        min_duration_s=min_duration_s,
        min_windows=min_windows,
        edge_db=edge_db,
        keep_steady=keep_steady,
        keep_uncertain=keep_uncertain,
    )


Events = Annotated[EventOptions, Depends(_event_options)]


IfMatch = Annotated[str | None, Header(description="The task's ETag. 412 if it has another")]


def expected(if_match: str | None) -> int | None:
    if if_match is None:
        return None
    # A proxy that compresses replies marks their ETags as weak.
    if not (found := re.fullmatch(r'(?:W/)?("?)([0-9]{1,18})\1', if_match)):
        raise BadRequest('If-Match must be one ETag from GET /tasks/ID, such as "3".')
    return int(found[2])


def tagged[R: (Publication, Pruning, TaskDetail)](response: Response, reply: R) -> R:
    response.headers["ETag"] = f'"{reply.revision}"'
    return reply

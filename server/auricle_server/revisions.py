"""A task's revision, which is the length of its log, as `ETag` and `If-Match`."""

import re
from typing import Annotated, TypeVar

from fastapi import Header, Response

from auricle.errors import BadRequest
from auricle.replies import Pruning, Publication, TaskDetail

R = TypeVar("R", Publication, Pruning, TaskDetail)

IfMatch = Annotated[str | None, Header(description="The task's ETag. 412 if it has another")]


def expected(if_match: str | None) -> int | None:
    if if_match is None:
        return None
    # A proxy that compresses replies marks their ETags as weak.
    if not (found := re.fullmatch(r'(?:W/)?("?)([0-9]{1,18})\1', if_match)):
        raise BadRequest('If-Match must be one ETag from GET /tasks/ID, such as "3".')
    return int(found[2])


def tagged(response: Response, reply: R) -> R:
    response.headers["ETag"] = f'"{reply.revision}"'
    return reply

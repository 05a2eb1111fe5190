"""What is learnt about a request on its way through the server."""

import random
import re
from contextvars import ContextVar
from dataclasses import dataclass

from auricle.engine.ticket import Ticket

HEADER = b"x-request-id"
_ID = re.compile(rb"[\w.:/+=-]{1,128}")  # ASCII that is safe in a header, a log and a terminal


@dataclass
class Trace:
    """Holds no key, path, query or error message: any of those can quote a secret or audio."""

    id: str
    caller: str | None = None  # a key's name
    task: str | None = None
    error: str | None = None  # its code
    status: int = 500  # until a reply says otherwise
    ticket: Ticket | None = None  # of a request that brings audio


CURRENT: ContextVar[Trace] = ContextVar("trace")


def begin(headers: list[tuple[bytes, bytes]]) -> Trace:
    """It is never reset: a request has its own context, in which uvicorn logs what escapes."""
    sent = dict(headers).get(HEADER)
    trace = Trace(sent.decode() if sent and _ID.fullmatch(sent) else random.randbytes(8).hex())
    CURRENT.set(trace)
    return trace

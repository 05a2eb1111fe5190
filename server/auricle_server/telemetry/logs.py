"""The server's log on standard error: JSON lines for a collector, or text for a person."""

import json
import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from auricle.api.escaping import plain
from auricle.defaults import LogFormat
from auricle_server.trace import CURRENT

MAX_WAITING = 10_000
_GATHER_S = 0.2  # so that a busy server does not wake the writer for each request
_FLUSH_S = 2
_STDERR = 2

Fields = Callable[[], dict[str, Any]]  # called on the writer's thread
_Entry = tuple[float, str, str, Fields]  # time, level, message and fields


class LogQueue(logging.Handler):
    """A thread of its own formats and writes, so a reader that is slow holds up no request.

    `QueueListener` would wake for each line, and cannot stop while its reader is stuck.
    """

    def __init__(self, form: LogFormat, descriptor: int = _STDERR) -> None:
        super().__init__()
        self.dropped = 0
        self._descriptor = descriptor
        readable = form == "text" or (form == "auto" and os.isatty(descriptor))
        self._line = _text if readable else _json
        self._waiting: queue.SimpleQueue[_Entry | threading.Event] = queue.SimpleQueue()
        threading.Thread(target=self._write, name="auricle-log", daemon=True).start()

    def add(self, level: str, message: str, fields: Fields) -> None:
        """A request's line comes straight here, as a `LogRecord` costs more than all the rest."""
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put((time.time(), level, message, fields))
        else:
            self.dropped += 1

    def emit(self, record: logging.LogRecord) -> None:
        try:
            trace = CURRENT.get(None)
            fields = {"request_id": trace and trace.id, "traceback": None}
            if record.exc_info:
                fields["traceback"] = logging.Formatter().formatException(record.exc_info)
            self.add(record.levelname.lower(), record.getMessage().strip(), lambda: fields)
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        written = threading.Event()
        self._waiting.put(written)
        written.wait(_FLUSH_S)

    def _write(self) -> None:
        while True:
            items = [self._waiting.get()]
            items += [self._waiting.get() for _ in range(self._waiting.qsize())]
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()
                else:
                    self._send(item)
            time.sleep(_GATHER_S)

    def _send(self, entry: _Entry) -> None:
        """One write a line, so that servers which share a pipe do not cut into each other's."""
        at, level, message, fields = entry
        known = {name: value for name, value in fields().items() if value is not None}
        line = self._line(datetime.fromtimestamp(at, UTC), level, message, known)
        data = f"{line}\n".encode(errors="backslashreplace")
        try:
            while data:  # not through sys.stderr, whose lock a stuck write would hold at exit
                data = data[os.write(self._descriptor, data) :]
        except OSError:
            self.dropped += 1


@cache
def process_log(form: LogFormat) -> LogQueue:
    """The one outlet, for the libraries' records and Python's warnings too."""
    log, ours = LogQueue(form), logging.getLogger("auricle")
    ours.handlers, ours.propagate, logging.root.handlers = [], True, [log]
    ours.setLevel(logging.INFO)
    logging.captureWarnings(True)
    return log


def _json(at: datetime, level: str, message: str, fields: dict[str, Any]) -> str:
    stamp = at.isoformat(timespec="milliseconds")
    return json.dumps({"time": stamp, "level": level, "message": message} | fields)


def _text(at: datetime, level: str, message: str, fields: dict[str, Any]) -> str:
    traceback = fields.pop("traceback", "").splitlines()
    words = [f"{at.astimezone():%H:%M:%S}", *([] if level == "info" else [f"{level}:"]), message]
    words += [f"{name}={value}" for name, value in fields.items()]
    return "\n    ".join(map(plain, [" ".join(words), *traceback]))

"""The server's log on standard error: JSON lines for a collector, or text for a person."""

import json
import logging
import os
import queue
from datetime import UTC, datetime
from functools import cache
from logging.handlers import QueueHandler, QueueListener
from typing import Any

from auricle.api.escaping import plain
from auricle.defaults import LogFormat
from auricle_server.trace import CURRENT

MAX_WAITING = 10_000
_FLUSH_S = 2
_STDERR = 2


class LogQueue(QueueHandler):
    """Another thread formats and writes, so a reader that is slow holds up no request.

    A record's `fields`, given as an extra, go on its line.
    """

    queue: queue.Queue[logging.LogRecord]

    def __init__(self, form: LogFormat, descriptor: int = _STDERR) -> None:
        super().__init__(queue.Queue(MAX_WAITING))
        self._writer, self._overflowed = _Writer(form, descriptor), 0
        QueueListener(self.queue, self._writer).start()

    @property
    def dropped(self) -> int:
        return self._overflowed + self._writer.failed

    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        trace = CURRENT.get(None)
        record.fields = {"request_id": trace and trace.id} | getattr(record, "fields", {})
        return record

    def enqueue(self, record: logging.LogRecord) -> None:
        try:
            super().enqueue(record)
        except queue.Full:
            self._overflowed += 1

    def flush(self) -> None:
        """`Queue.join`, which gives up on a reader that is stuck."""
        with self.queue.all_tasks_done:
            self.queue.all_tasks_done.wait_for(lambda: not self.queue.unfinished_tasks, _FLUSH_S)


class _Writer(logging.Handler):
    """Holds no lock, its own or sys.stderr's, that a stuck write would keep at exit."""

    def __init__(self, form: LogFormat, descriptor: int) -> None:
        super().__init__()
        self.failed, self._descriptor = 0, descriptor
        readable = form == "text" or (form == "auto" and os.isatty(descriptor))
        self._line = _text if readable else _json

    def handle(self, record: logging.LogRecord) -> bool:
        """One write a line, so that servers which share a pipe do not cut into each other's."""
        try:
            data = f"{self.format(record)}\n".encode(errors="backslashreplace")
            while data:
                data = data[os.write(self._descriptor, data) :]
        except Exception:  # the listener's thread would end
            self.failed += 1
        return True

    def format(self, record: logging.LogRecord) -> str:
        fields = {name: x for name, x in vars(record)["fields"].items() if x is not None}
        if record.exc_info:
            fields["traceback"] = logging.Formatter().formatException(record.exc_info)
        at = datetime.fromtimestamp(record.created, UTC)
        return self._line(at, record.levelname.lower(), record.getMessage().strip(), fields)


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

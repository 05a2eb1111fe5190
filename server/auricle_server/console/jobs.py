"""What a worker thread does with a console's recording."""

import json
import struct
import threading
from contextlib import closing
from itertools import count
from typing import IO, Any, get_args

from auricle.api.event_tables import TableFormat, event_table
from auricle.engine.ticket import Ticket
from auricle.errors import BadRequest
from auricle.serving.audio_calls import RequestCalls
from auricle.serving.runtime import Runtime
from auricle.viewer.audio_file import AudioFile
from auricle_server.console.messages import About, Analysis, Job, Sound, Tile
from auricle_server.console.spool import Spool


class Jobs:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.viewing = Ticket()  # abandoned when the session ends
        self._audio: AudioFile | None = None
        self._opening = threading.Lock()
        self._thread = threading.local()  # has the turns of the job that it runs

    def run(self, job: Job, runtime: Runtime, ticket: Ticket, file: IO[bytes]) -> str | bytes:
        """Gives the reply. A long job reads through `file`, whose position is its progress."""
        if isinstance(job, Analysis):
            result = _analyse(job, RequestCalls(runtime, ticket), file)
            return json.dumps({"id": job.id, "result": result})
        with closing(runtime.engine.scheduler.decoding(count(), ticket)) as self._thread.turns:
            return self._view(job, file)

    def close(self) -> None:
        """Frees the tiles and any decoded copy now, whatever still refers to this."""
        self._audio = None

    def _view(self, job: About | Tile | Sound, file: IO[bytes]) -> str | bytes:
        if isinstance(job, About):
            with self._opening:
                self._audio = self._audio or AudioFile(
                    self.spool.open, None, self._step, scanned=file
                )
            return json.dumps({"id": job.id, "result": self._audio.about()})
        if not (audio := self._audio):
            raise BadRequest("The job `about` must come before tiles and sound.")
        data = audio.tile(job.level, job.index) if isinstance(job, Tile) else audio.sound(job.index)
        return struct.pack("<I", job.id) + data

    def _step(self) -> None:
        """Drawing a long recording gives way to short requests, as detecting in it does."""
        self.viewing.check()
        next(self._thread.turns)


def _analyse(job: Analysis, calls: RequestCalls, file: IO[bytes]) -> dict[str, Any]:
    if job.job == "classify":
        return calls.classify(file, job.task, version=job.version).model_dump(exclude={"segments"})
    found = calls.detect(file, job.task, version=job.version, keep_uncertain=job.keep_uncertain)
    tables = {name: event_table(found, name) for name in get_args(TableFormat)}
    return found.model_dump() | {"tables": tables}

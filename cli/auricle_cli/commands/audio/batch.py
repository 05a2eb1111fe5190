"""Goes through many files, a few requests at a time, and past the bad ones."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

from typer import Exit

import auricle
from auricle.api.calls import Calls
from auricle.api.escaping import plain
from auricle.api.inputs import Source
from auricle.api.replies import Problem, problem
from auricle.audio.files import is_audio, visible_files
from auricle.errors import FILE_ERRORS, BadRequest
from auricle_cli.commands.audio.results import Answer, Results
from auricle_cli.commands.audio.tables import Tables
from auricle_cli.console import Shown, warn

_AT_ONCE = 4  # so that reading and decoding overlap the backbone's passes
_GROUP_FILES = 16
_GROUP_BYTES = 3 * 2**20  # a server keeps an upload of this size in memory
_TICK_S = 0.5

Answers = Sequence[Answer | None]
Work = Callable[[Sequence[Source]], Answers]


class Job:
    """A group of files, on a daemon thread, so that Ctrl-C need not wait for a long recording."""

    def __init__(self, work: Work, paths: list[Path]) -> None:
        self.paths, self.done = paths, Future[Answers]()
        self._file: IO[bytes] | None = None
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def files_read(self) -> float:
        """A long file is alone in its group, and is decoded only as fast as it is scored."""
        if self.done.done():
            return len(self.paths)
        with suppress(OSError, ValueError, ZeroDivisionError):  # a pipe, closed or empty
            if self._file:
                return self._file.tell() / os.fstat(self._file.fileno()).st_size
        return 0

    def _run(self, work: Work) -> None:
        try:
            if len(self.paths) > 1:
                self.done.set_result(work(self.paths))
                return
            with self.paths[0].open("rb") as self._file:
                self.done.set_result(work([self._file]))
        except FILE_ERRORS as error:
            self.done.set_result([problem(error)] * len(self.paths))
        except BaseException as error:
            self.done.set_exception(error)


class Batch:
    def __init__(self, paths: list[Path], results: Results | Tables, target: Calls) -> None:
        self._results = results
        self._paths = [path for path in paths if not results.has(path)]
        self._uploads = isinstance(target, auricle.Client)  # then reading says nothing of the work

    def run(self, work: Work, *, together: bool) -> None:
        """`together` sends small files in groups. Exits with status 1 if any file was bad."""
        groups = _groups(self._paths) if together else ([path] for path in self._paths)
        failed = False
        with (
            _abrupt_exit(),
            Shown().meter("Listening", len(self._paths)) as show,
            self._results.writer() as write,
        ):
            for path, answer in self._answers((Job(work, x) for x in groups), show):
                write(path, answer)
                failed |= isinstance(answer, Problem)
                for note in [answer.message] if isinstance(answer, Problem) else answer.warnings:
                    warn(f"{plain(path)}: {note}")
        raise Exit(failed)

    def _answers(
        self, jobs: Iterator[Job], show: Callable[[float], None]
    ) -> Iterator[tuple[Path, Answer]]:
        """In order."""
        running, finished = deque(islice(jobs, _AT_ONCE)), 0
        while running:
            while not wait([running[0].done], _TICK_S).done:
                show(finished + (0 if self._uploads else sum(x.files_read() for x in running)))
            job = running.popleft()
            yield from zip(job.paths, filter(None, job.done.result()), strict=True)
            show(finished := finished + len(job.paths))
            running += islice(jobs, 1)


def audio_files(paths: list[Path]) -> list[Path]:
    return list(_files(paths))


@contextmanager
def _abrupt_exit() -> Iterator[None]:
    """After an error, skips Python's shutdown, which aborts if a daemon is in the backbone."""
    try:
        yield
    except BaseException as error:
        atexit.register(os._exit, 130 if isinstance(error, KeyboardInterrupt) else 1)
        raise


def _groups(paths: list[Path]) -> Iterator[list[Path]]:
    group: list[Path] = []
    total = 0
    for path in paths:
        size = os.path.getsize(path) if os.path.isfile(path) else 0
        if group and (len(group) == _GROUP_FILES or total + size > _GROUP_BYTES):
            yield group
            group, total = [], 0
        group.append(path)
        total += size
    if group:
        yield group


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        locked: list[Path] = []
        found = list(visible_files(path, locked))
        audio = list(filter(is_audio, found))
        if not audio and not locked:
            raise BadRequest(f"{path} holds no audio files. Name files to try them regardless.")
        if others := len(found) - len(audio):
            warn(f"{plain(path)}: skipping {others} files that are not named as audio.")
        yield from audio + locked  # a locked folder is reported as a bad file is

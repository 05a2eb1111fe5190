"""Goes through many files, a few requests at a time, and past the bad ones."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from typer import Exit

from auricle.api.escaping import plain
from auricle.api.replies import Problem, problem
from auricle.audio.files import is_audio, visible_files
from auricle.errors import FILE_ERRORS, BadRequest
from auricle_cli.console import Shown, warn
from auricle_cli.results import Answer, Results

_AT_ONCE = 4  # so that reading and decoding overlap the backbone's passes
_GROUP_FILES = 16
_GROUP_BYTES = 3 * 2**20  # a server keeps an upload of this size in memory

Work = Callable[[list[Path]], Sequence[Answer | None]]


class Batch:
    def __init__(self, audio: list[Path], results: Results) -> None:
        self._results = results
        self._paths = [path for path in _files(audio) if not results.has(path)]

    def run(self, work: Work, *, together: bool) -> None:
        """`together` sends small files in groups. Exits with status 1 if any file was bad."""
        groups = _groups(self._paths) if together else ([path] for path in self._paths)
        answers = Shown().track(_answers(work, groups), "Listening", len(self._paths))
        failed = False
        with _abrupt_exit(), self._results.writer() as write:
            for path, answer in answers:
                write(path, answer)
                failed |= isinstance(answer, Problem)
                for note in [answer.message] if isinstance(answer, Problem) else answer.warnings:
                    warn(f"{plain(path)}: {note}")
        raise Exit(failed)


@contextmanager
def _abrupt_exit() -> Iterator[None]:
    """After an error, skips Python's shutdown, which aborts if a daemon is in the backbone."""
    try:
        yield
    except BaseException as error:
        atexit.register(os._exit, 130 if isinstance(error, KeyboardInterrupt) else 1)
        raise


def _answers(work: Work, groups: Iterable[list[Path]]) -> Iterator[tuple[Path, Answer]]:
    """In order. The threads are daemons, so that Ctrl-C need not wait for a long recording."""
    running: deque[tuple[list[Path], Future[Sequence[Answer | None]]]] = deque()

    def attempt(group: list[Path], done: Future[Sequence[Answer | None]]) -> None:
        try:
            done.set_result(work(group))
        except FILE_ERRORS as error:
            done.set_result([problem(error)] * len(group))
        except BaseException as error:
            done.set_exception(error)

    def oldest() -> Iterator[tuple[Path, Answer]]:
        group, done = running.popleft()
        return zip(group, filter(None, done.result()), strict=True)

    for group in groups:
        running.append(job := (group, Future[Sequence[Answer | None]]()))
        threading.Thread(target=attempt, args=job, daemon=True).start()
        if len(running) == _AT_ONCE:
            yield from oldest()
    while running:
        yield from oldest()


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
            warn(f"{plain(path)}: passing over {others} files that are not named as audio.")
        yield from audio + locked  # a locked folder is reported as a bad file is

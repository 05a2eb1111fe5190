"""Runs the checks in another process, so that a CUDA error, a crash or a hang fails only one."""

import faulthandler
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from auricle.errors import Unavailable

_subjects: list[Any] = []  # one, in the other process


class Isolated[S]:
    """Each new process calls `make` once, and gives the result to its checks."""

    def __init__(self, make: Callable[[], S], hang_s: float = 120) -> None:
        self._make, self._hang_s, self._process = make, hang_s, _new_process()

    def run[R](self, check: Callable[[S], R]) -> R:
        try:
            return self._process.submit(_run, check, self._make, self._hang_s).result()
        except (RuntimeError, Unavailable):  # as CUDA's errors are, and that of a lost process
            self._process.shutdown()
            self._process = _new_process()
            raise

    def close(self) -> None:
        self._process.shutdown()


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), faulthandler.enable)


def _run[S, R](check: Callable[[S], R], make: Callable[[], S], hang_s: float) -> R:
    if not _subjects:
        _subjects.append(make())
    faulthandler.dump_traceback_later(hang_s, exit=True)
    try:
        return check(_subjects[0])
    finally:
        faulthandler.cancel_dump_traceback_later()

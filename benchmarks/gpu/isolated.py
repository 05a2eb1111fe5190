"""Runs the checks in another process, so that a CUDA error, a crash or a hang fails only one."""

import faulthandler
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from auricle.errors import Unavailable
from benchmarks.gpu.checks import Check, Result
from benchmarks.gpu.subjects import Subjects

_HANG_S = 120


class Isolated(AbstractContextManager["Isolated"]):
    def __init__(self, folder: Path, device: str, *, tiny: bool) -> None:
        self._subjects, self._process = (folder, device, tiny), _new_process()

    def __exit__(self, *_: object) -> None:
        self._process.shutdown()

    def run(self, check: Check) -> Result:
        try:
            return self._process.submit(_run, check, *self._subjects).result()
        except (RuntimeError, Unavailable):  # as CUDA's errors are, and that of a lost process
            self._process.shutdown()
            self._process = _new_process()
            raise


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), faulthandler.enable)


def _run(check: Check, folder: Path, device: str, tiny: bool) -> Result:
    faulthandler.dump_traceback_later(_HANG_S, exit=True)
    try:
        return check(_subjects(folder, device, tiny))
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _subjects(folder: Path, device: str, tiny: bool) -> Subjects:
    return Subjects(Path(tempfile.mkdtemp(dir=folder)), device, tiny=tiny)

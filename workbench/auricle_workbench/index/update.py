"""Brings a store up to date with the files on disk."""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from auricle.api.replies import problem
from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.errors import FILE_ERRORS, BadAudio
from auricle_training.progress import Progress
from auricle_workbench.index.embedder import Embedder
from auricle_workbench.index.placing import parts
from auricle_workbench.index.store import Finished, Store

_AT_ONCE = 2  # parts, so that decoding and spectrograms overlap the backbone's passes
_AHEAD = 6  # writes that may wait for their turn
_MEGABYTE = 10**6

Write = Callable[[], None]


class IndexedFile(NamedTuple):
    path: Path
    digest: bytes
    duration_s: float
    warnings: str  # what was amiss in it


class Update:
    def __init__(self, store: Store, embedder: Embedder) -> None:
        self.problems: dict[Path, str] = {}  # why a file was left out
        self._store, self._embedder = store, embedder
        self._digests: dict[Path, bytes] = {}
        self._finished: dict[bytes, Finished] = {}
        self._bytes_read = 0

    def run(self, paths: Sequence[Path], progress: Progress) -> list[IndexedFile]:
        stale = {path: status for path in paths if (status := self._stale(path))}
        if stale:
            total = sum(status.st_size for status in stale.values()) // _MEGABYTE + 1
            for _ in progress.track(self._embed(stale, total), "Indexing, in megabytes", total):
                pass
        if (missing := self._missing(paths)) or stale:
            self._store.forget(missing)
        digests = ((path, self._digests.get(path)) for path in paths)
        return [IndexedFile(path, x, *self._finished[x]) for path, x in digests if x]

    def _stale(self, path: Path) -> os.stat_result | None:
        """The status of a file that has to be read."""
        try:
            status = path.stat()
        except OSError as error:
            self.problems[path] = problem(error).message
            return None
        digest = self._store.digest(path, stamp(status))
        return None if digest and self._known(path, digest) else status

    def _known(self, path: Path, digest: bytes) -> bool:
        if finished := self._finished.get(digest) or self._store.finished(digest):
            self._digests[path], self._finished[digest] = digest, finished
        return bool(finished)

    def _embed(self, stale: dict[Path, os.stat_result], total: int) -> Iterator[int]:
        """Yields `total` times on the way."""
        waiting, shown = deque[Write](), 0
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for write in self._writes(stale, pool):
                waiting.append(write)
                if len(waiting) > _AHEAD:
                    waiting.popleft()()
                yield from range(shown, shown := max(self._bytes_read // _MEGABYTE, shown))
            for write in waiting:
                write()
            yield from range(shown, total)
        finally:
            pool.shutdown(cancel_futures=True)
            self._store.save()

    def _writes(
        self, stale: dict[Path, os.stat_result], pool: ThreadPoolExecutor
    ) -> Iterator[Write]:
        """The caller makes them, so that a full disk is not taken for a fault of a file's."""
        for path, status in stale.items():
            before = self._bytes_read
            try:
                yield from self._read(path, status, pool)
            except FILE_ERRORS as error:
                self.problems[path] = problem(error).message
            self._bytes_read = before + status.st_size

    def _read(
        self, path: Path, status: os.stat_result, pool: ThreadPoolExecutor
    ) -> Iterator[Write]:
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise BadAudio("It is a pipe or a device. Save it as a file first.")
        store, embedder, before = self._store, self._embedder, self._bytes_read
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
            yield partial(store.add_file, path, stamp(status), digest)
            if self._known(path, digest):
                return
            file.seek(0)
            done = store.parts(digest)
            with Recording(file) as recording:
                blocks = recording.blocks(embedder.rate)
                for number, samples in enumerate(parts(blocks, embedder.window)):
                    self._bytes_read = before + min(file.tell(), status.st_size)
                    if number not in done:
                        embedded = pool.submit(embedder.part, samples)
                        yield partial(self._add_part, digest, number, embedded)
            now = os.fstat(file.fileno())
        if (now.st_size, now.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
            yield partial(store.forget, [os.fsencode(path)])
            raise BadAudio("It changed while it was read. Try again when it is complete.")
        finished = Finished(recording.duration_s, " ".join(recording.faults.warnings()))
        self._digests[path], self._finished[digest] = digest, finished
        yield partial(store.finish, digest, finished)

    def _add_part(
        self, digest: bytes, number: int, embedded: Future[tuple[list[int], Floats]]
    ) -> None:
        self._store.add_part(digest, number, *embedded.result())

    def _missing(self, paths: Sequence[Path]) -> set[bytes]:
        """Only below the folders that are in use, as others may be on a disk that is unplugged."""
        given = set(map(os.fsencode, paths))
        folders = set(map(os.path.dirname, map(os.fsencode, self._digests)))
        listed = {path for folder in folders for path in self._store.paths_in(folder)}
        return {path for path in listed - given if not os.path.exists(path)}


def stamp(status: os.stat_result) -> str:
    """No program can set the time of the last change back, as it can that of the last write."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

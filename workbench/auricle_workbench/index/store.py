"""An index on disk: a file of rows that only grows, and a catalogue that says whose they are.

Rows belong to a file's contents and not to its path, so a move or a copy costs nothing. They are
on disk before the catalogue names them, so a kill loses only the latest. Several processes may
share a store.
"""

import mmap
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auricle.atomic import sync
from auricle.audio.front_end import Floats
from auricle_training.prepare.examples import Indices
from auricle_workbench.index.placing import PART

_SCHEMA = """
create table if not exists files (path blob primary key, stamp text, digest blob);
create table if not exists finished (digest blob primary key, duration_s real, warnings text);
create table if not exists parts (
    digest blob, number integer, first integer, hops blob, primary key (digest, number)
);
create table if not exists vectors (generation integer, rows integer);
insert into vectors select 0, 0 where not exists (select * from vectors);
"""
_UNSAVED = 500  # windows and files: a few seconds of work
_WAIT_S = 600  # for another process, which may be copying the rows


class Damaged(Exception):
    pass


class Finished(NamedTuple):
    duration_s: float
    warnings: str


@dataclass(frozen=True)
class Rows:
    """The windows of some files, in order. What the store does later does not change them."""

    mapped: mmap.mmap | None
    layout: np.dtype
    numbers: Indices  # in the file of rows
    hops: Indices
    counts: Indices  # for each file

    def read(self, windows: Indices | slice) -> NDArray[np.void]:
        if self.mapped is None:
            return np.empty(0, self.layout)
        plain = np.frombuffer(self.mapped, np.uint8).reshape(-1, self.layout.itemsize)
        rows = plain[self.numbers[windows]].view(self.layout)[:, 0]
        self.mapped.madvise(mmap.MADV_DONTNEED)  # or every page that was read would stay resident
        return rows


class Store:
    def __init__(self, folder: Path, width: int) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it says something of the user's audio
        self._folder = folder
        self._layout = np.dtype([("step", "<f4"), ("square", "<f4"), ("levels", "i1", width)])
        self._database = sqlite3.connect(
            folder / "catalogue.sqlite", timeout=_WAIT_S, isolation_level=None
        )
        self._files: list[tuple[bytes, str, bytes]] = []
        self._parts: list[tuple[bytes, int, bytes, bytes]] = []
        self._finished: dict[bytes, Finished] = {}
        self._windows = 0
        try:
            if not self._one("pragma user_version")[0]:
                self._database.executescript(
                    f"begin immediate; {_SCHEMA} pragma user_version = 1; commit;"
                )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def digest(self, path: Path, stamp: str) -> bytes | None:
        """Of the file's contents, unless it has changed since."""
        query = "select digest from files where path = ? and stamp = ?"
        return found[0] if (found := self._one(query, os.fsencode(path), stamp)) else None

    def finished(self, digest: bytes) -> Finished | None:
        found = self._one("select duration_s, warnings from finished where digest = ?", digest)
        return Finished(*found) if found else None

    def parts(self, digest: bytes) -> set[int]:
        found = self._database.execute("select number from parts where digest = ?", [digest])
        return {number for (number,) in found}

    def add_file(self, path: Path, stamp: str, digest: bytes) -> None:
        self._files.append((os.fsencode(path), stamp, digest))
        self._save_if_due()

    def add_part(self, digest: bytes, number: int, hops: Sequence[int], vectors: Floats) -> None:
        rows = np.empty(len(vectors), self._layout)
        rows["step"] = np.maximum(np.abs(vectors).max(1), 1e-12) / 127
        rows["levels"] = levels = np.rint(vectors / rows["step"][:, None])
        rows["square"] = np.square(levels).sum(1) * np.square(rows["step"])
        self._parts.append((digest, number, bytes(hops), rows.tobytes()))
        self._windows += len(rows)
        self._save_if_due()

    def finish(self, digest: bytes, finished: Finished) -> None:
        self._finished[digest] = finished

    def save(self) -> None:
        if not (self._files or self._parts or self._finished):
            return
        with self._alone() as database:
            path, count = self._vectors()
            with path.open("ab") as file:
                file.truncate(count * self._layout.itemsize)  # what a killed run left
                for digest, number, hops, rows in self._parts:
                    file.write(rows)
                    part = digest, number, count, hops
                    database.execute("replace into parts values (?, ?, ?, ?)", part)
                    count += len(hops)
            sync(path, self._folder)
            database.execute("update vectors set rows = ?", [count])
            database.executemany("replace into files values (?, ?, ?)", self._files)
            finished = ((digest, *about) for digest, about in self._finished.items())
            database.executemany("replace into finished values (?, ?, ?)", finished)
        self._files, self._parts, self._finished, self._windows = [], [], {}, 0

    def paths_in(self, folder: bytes) -> list[bytes]:
        """At any depth."""
        start = folder.rstrip(b"/")
        query = "select path from files where path > ? and path < ?"
        return [path for (path,) in self._database.execute(query, [start + b"/", start + b"0"])]

    def forget(self, paths: Collection[bytes]) -> None:
        """Drops these files, and contents that no file has. Frees their room once it is half."""
        self.save()
        with self._alone() as database:
            database.executemany("delete from files where path = ?", ([x] for x in paths))
            for table in "parts", "finished":
                unused = "digest not in (select digest from files)"
                database.execute(f"delete from {table} where {unused}")
            (used,) = self._one("select total(length(hops)) from parts")
            if used < self._vectors()[1] / 2:
                self._copy_used_rows()
        with self._alone():
            for unused_file in set(self._folder.glob("vectors-*")) - {self._vectors()[0]}:
                unused_file.unlink()

    def rows(self, digests: Iterable[bytes]) -> Rows:
        query = "select number, first, hops from parts where digest = ? order by number"
        with self._database:
            self._database.execute("begin")  # so that no other process moves the rows meanwhile
            by_file = [self._database.execute(query, [x]).fetchall() for x in digests]
            path, count = self._vectors()
            mapped = None
            if count:
                with path.open("rb") as file:
                    mapped = self._map(file, count)
        parts = [part for each in by_file for part in each]
        numbers, firsts, sizes = (
            np.array([(n, first, len(hops)) for n, first, hops in parts], int).reshape(-1, 3).T
        )
        hops = np.frombuffer(b"".join(hops for *_, hops in parts), np.uint8)
        return Rows(
            mapped,
            self._layout,
            numbers=np.arange(len(hops)) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes),
            hops=hops + np.repeat(numbers * PART, sizes),
            counts=np.array([sum(len(hops) for *_, hops in each) for each in by_file], int),
        )

    def _map(self, file: IO[bytes], count: int) -> mmap.mmap:
        return mmap.mmap(file.fileno(), count * self._layout.itemsize, access=mmap.ACCESS_READ)

    def _save_if_due(self) -> None:
        if self._windows + len(self._files) >= _UNSAVED:
            self.save()

    def _copy_used_rows(self) -> None:
        database, size, count = self._database, self._layout.itemsize, 0
        old = self._vectors()[0]
        database.execute("update vectors set generation = generation + 1, rows = 0")
        new = self._vectors()[0]
        parts = database.execute("select rowid, first, length(hops) from parts order by first")
        with old.open("rb") as source, new.open("wb") as target:
            for part, first, length in parts.fetchall():
                target.write(os.pread(source.fileno(), length * size, first * size))
                database.execute("update parts set first = ? where rowid = ?", [count, part])
                count += length
        sync(new, self._folder)
        database.execute("update vectors set rows = ?", [count])

    def _vectors(self) -> tuple[Path, int]:
        """The file of rows, and how many it has."""
        generation, count = self._one("select generation, rows from vectors")
        path = self._folder / f"vectors-{generation}"
        if count and not (path.exists() and path.stat().st_size >= count * self._layout.itemsize):
            raise Damaged(f"{path.name} is missing or cut short")
        return path, count

    def _one(self, query: str, *values: object) -> Any:
        return self._database.execute(query, values).fetchone()

    @contextmanager
    def _alone(self) -> Iterator[sqlite3.Connection]:
        with self._database:
            self._database.execute("begin immediate")
            yield self._database

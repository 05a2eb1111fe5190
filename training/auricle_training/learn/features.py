"""Windows -> features, through the engine that will serve them, and kept for the next run."""

import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np

import auricle
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.backbones.backbone import Tensors
from auricle.defaults import cache_folder
from auricle.engine.engine import Engine
from auricle.task.manifest import Branch
from auricle_training.prepare.examples import digest_of

CACHE_BYTES = 2 * 2**30
_AT_ONCE = 64  # windows
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB

_log = logging.getLogger("auricle")


class Features:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def of(self, branch: Branch, learned: Tensors, windows: Iterable[Floats]) -> Iterator[Floats]:
        return self.of_hashed(branch, learned, ((digest_of(x), x) for x in windows))

    def of_hashed(
        self,
        branch: Branch,
        learned: Tensors,
        windows: Iterable[tuple[bytes, Floats]],
        *,
        int8: bool = False,
    ) -> Iterator[Floats]:
        """The features of each (digest, samples). If all are in the cache, no graph is loaded."""
        engine = self.engine
        graph = branch.graph.model_copy(update={"int8": int8})
        load = cache(lambda: engine.branch(branch.front_end, graph, learned))
        runner = engine.runner(graph.backbone)
        arithmetic = engine.device.name, runner.precision, int8 and runner.scales
        prefix = hashlib.sha256(f"{_code()} {arithmetic} {branch.front_end!r} {graph!r}".encode())
        for name in sorted(learned):
            prefix.update(learned[name].tobytes())
        with closing(_Cache()) as kept:
            for batch in batched(windows, _AT_ONCE):
                keys = [hashlib.sha256(prefix.digest() + digest).digest() for digest, _ in batch]
                found = kept.read(keys)
                pairs = zip(keys, batch, strict=True)
                if missing := {key: x for key, (_, x) in pairs if key not in found}:
                    made = engine.features([load()], map(Window.of, missing.values()))
                    new = {
                        k: np.asarray(x, np.float32)
                        for k, (_, x) in zip(missing, made, strict=True)
                    }
                    kept.write(new)
                    found |= new
                yield from (found[key] for key in keys)


@cache
def _code() -> str:
    """Features that other code made count for nothing."""
    root = Path(auricle.__file__).parent
    sources = [root / "audio/front_end.py", *sorted(root.glob("model/**/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _checksum(key: bytes, features: memoryview) -> bytes:
    return zlib.crc32(features, zlib.crc32(key)).to_bytes(4)


class _Cache:
    """It only saves time, so a run goes on without one that cannot be used."""

    def __init__(self) -> None:
        folder = cache_folder()
        self._path = folder / "features.sqlite"
        self._database: sqlite3.Connection | None = None
        with self._or_given_up():
            folder.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)  # features say something of the user's audio
            self._database = sqlite3.connect(self._path, timeout=60)
            self._database.execute(
                "create table if not exists features (key blob unique, value blob)"
            )

    def read(self, keys: Sequence[bytes]) -> dict[bytes, Floats]:
        """SQLite checks its structure and not its values, so each starts with a checksum."""
        query = "select cast(key as blob), cast(value as blob) from features "
        query += f"where key in ({','.join('?' * len(keys))}) and value not null"
        with self._or_given_up():
            rows = self._database.execute(query, keys) if self._database else ()
            whole = ((key, x) for key, x in rows if x[:4] == _checksum(key, memoryview(x)[4:]))
            return {key: np.frombuffer(x, np.float32, offset=4) for key, x in whole}
        return {}

    def write(self, new: dict[bytes, Floats]) -> None:
        """The oldest rows make room."""
        if not (database := self._database):
            return
        rows = ((key, _checksum(key, x.data) + x.tobytes()) for key, x in new.items())
        used = "select (page_count - freelist_count) * page_size from pragma_page_count, "
        used += "pragma_freelist_count, pragma_page_size"
        oldest = f"select rowid from features order by rowid limit {_AT_ONCE}"
        with self._or_given_up(), database:
            database.executemany("insert or replace into features values (?, ?)", rows)
            while database.execute(used).fetchone()[0] > CACHE_BYTES:
                if not database.execute(f"delete from features where rowid in ({oldest})").rowcount:
                    break

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _or_given_up(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            _log.warning("Continuing without the feature cache, %s: %s", self._path, error)
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                with suppress(OSError):
                    self._path.unlink()  # the next use starts a new one

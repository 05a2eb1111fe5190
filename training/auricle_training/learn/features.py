"""Windows -> features, through the engine that will serve them, and kept for the next run."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

import auricle
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.backbones.backbone import Tensors
from auricle.engine.engine import Engine
from auricle.errors import BadSetting
from auricle.task.manifest import Branch

CACHE_BYTES = 2 * 2**30
_AT_ONCE = 64  # windows


class Features:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def of(
        self, branch: Branch, learned: Tensors, windows: Iterable[Floats], *, int8: bool = False
    ) -> Iterator[Floats]:
        """Each window's features. If all are in the cache, no graph is loaded."""
        engine, windows = self.engine, iter(windows)
        graph = branch.graph.model_copy(update={"int8": int8})
        load = cache(lambda: engine.branch(branch.front_end, graph, learned))
        runner = engine.runner(graph.backbone)
        arithmetic = engine.device.name, runner.precision, int8 and runner.scales
        prefix = hashlib.sha256(f"{_code()} {arithmetic} {branch.front_end!r} {graph!r}".encode())
        for name in sorted(learned):
            prefix.update(learned[name].tobytes())
        with _database() as database:
            while batch := list(islice(windows, _AT_ONCE)):
                keys = [hashlib.sha256(prefix.digest() + x.tobytes()).digest() for x in batch]
                found = _read(database, keys)
                if missing := {k: x for k, x in zip(keys, batch, strict=True) if k not in found}:
                    made = engine.features([load()], map(Window.of, missing.values()))
                    new = {
                        k: np.asarray(x, np.float32)
                        for k, (_, x) in zip(missing, made, strict=True)
                    }
                    _write(database, new)
                    found |= new
                yield from (found[key] for key in keys)


@cache
def _code() -> str:
    """Features that other code made count for nothing."""
    root = Path(auricle.__file__).parent
    sources = [root / "audio/front_end.py", *sorted(root.glob("model/**/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = Path(os.environ.get("AURICLE_CACHE") or user_cache_path("auricle")) / "features.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # features say something of the user's audio
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("create table if not exists features (key blob unique, value blob)")
            yield database
    except (sqlite3.Error, PermissionError) as error:
        raise BadSetting(
            f"The cache of features, {path}, cannot be used: {error}. Delete it, or set "
            "AURICLE_CACHE to a folder with space."
        ) from error


def _read(database: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, Floats]:
    query = f"select key, value from features where key in ({','.join('?' * len(keys))})"
    return {key: np.frombuffer(value, np.float32) for key, value in database.execute(query, keys)}


def _write(database: sqlite3.Connection, new: dict[bytes, Floats]) -> None:
    """The oldest rows make room."""
    with database:
        rows = ((key, features.tobytes()) for key, features in new.items())
        database.executemany("insert or ignore into features values (?, ?)", rows)
        used = "select (page_count - freelist_count) * page_size from pragma_page_count, "
        used += "pragma_freelist_count, pragma_page_size"
        oldest = f"select rowid from features order by rowid limit {_AT_ONCE}"
        while database.execute(used).fetchone()[0] > CACHE_BYTES:
            if not database.execute(f"delete from features where rowid in ({oldest})").rowcount:
                break

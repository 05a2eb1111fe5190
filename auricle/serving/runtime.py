"""A store and an engine together, and all that the calls on them share."""

import io
import logging
from collections.abc import Iterator
from functools import cache, partial
from importlib.resources import files

from auricle.analysis.embed import bare_branch
from auricle.backbones.backbone import Graph
from auricle.engine.engine import Engine
from auricle.errors import AuricleError, CacheError
from auricle.serving.catalogue import Catalogue
from auricle.serving.loader import Loader
from auricle.serving.router import Router
from auricle.serving.shadow import Shadow
from auricle.store.store import Store
from auricle.task.file import read_manifest
from auricle.task.manifest import Manifest

# Earlier releases gave a graph the same name with and without an adapter.
_AMBIGUOUS = "-class", "-mean", "-rows"

_log = logging.getLogger("auricle")


class Runtime:
    """Safe to use from many threads."""

    def __init__(self, store: Store, engine: Engine, cache_mb: int) -> None:
        self.store, self.engine = store, engine
        self.loader = Loader(engine, store.files, cache_mb * 2**20)
        self.router = Router(store, self.loader)
        self.shadow = Shadow(engine, self.loader)
        self.catalogue = Catalogue(store, self.shadow)
        self.bare_branch = cache(partial(bare_branch, engine))
        store.initialise(self._shipped())

    def warm(self) -> None:
        """Compile the graphs that the versions in use need, while they fit. Adapters load later.

        From now on an S3 store is followed in the background, and not read for each request.
        """
        self.store.follow(self.loader.prepare)
        seen: set[str] = set()
        warmed: set[Graph] = set()
        no_cache = None
        for task in self.store.task_ids():
            try:
                self.loader.follow(history := self.store.recent(task))
                for version in history.in_use:
                    new = version.graph not in seen or version.graph.endswith(_AMBIGUOUS)
                    if new and not self.engine.device.graphs.evictions:
                        graphs = set(self.loader.manifest(task, version).fastest_graphs)
                        if not graphs <= warmed:
                            self.loader.stored(task, version)
                            warmed |= graphs
                        seen.add(version.graph)
            except AuricleError as error:
                no_cache = error if isinstance(error, CacheError) else no_cache
                _log.error("A version of the task %s cannot be served. %s", task, error)
        if no_cache and not warmed:  # it would be ready for nothing
            raise no_cache

    @property
    def precision(self) -> str:
        """What the loaded tasks run in."""
        return self.engine.arithmetic(self.loader.cache.values())

    def manifest(self, task: str, version: int | None = None) -> Manifest:
        """Of the version that a request would get. For a loaded task it uses no network."""
        return self.loader.manifest(task, self.store.recent(task).find(version))

    def _shipped(self) -> Iterator[tuple[bytes, Manifest]]:
        named = {backbone.digest for backbone in self.engine.backbones.given}
        for resource in files("auricle_tasks").iterdir():
            if resource.name.endswith(".safetensors"):
                data = resource.read_bytes()
                manifest = read_manifest(io.BytesIO(data))
                needed = {x.backbone.digest for x in manifest.branches if x.backbone}
                if not named or needed <= named:
                    yield data, manifest

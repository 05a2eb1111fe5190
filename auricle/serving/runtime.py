"""A store and an engine together, and all that the calls on them share."""

import io
import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from importlib.resources import files

from auricle.analysis.embed import bare_branch
from auricle.backbones.backbone import Graph
from auricle.engine.engine import Engine
from auricle.engine.runner import MAX_GRAPHS
from auricle.errors import AuricleError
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
        """Compile the graphs that the versions in use need. Adapters load on first use.

        From now on an S3 store is followed in the background, and not read for each request.
        """
        self.store.follow(self.loader.prepare)
        seen: set[str] = set()
        warmed: set[Graph] = set()
        for task in self.store.task_ids():
            try:
                history = self.store.recent(task)
                for version in history.in_use:
                    if version.graph not in seen or version.graph.endswith(_AMBIGUOUS):
                        graphs = warmed | set(self.loader.manifest(task, version).fastest_graphs)
                        most = max(Counter(graph.backbone for graph in graphs).values())
                        if graphs != warmed and most <= MAX_GRAPHS:
                            self.loader.stored(task, version)
                            warmed = graphs
                        seen.add(version.graph)
            except AuricleError as error:
                _log.error("A version of the task %s cannot be served. %s", task, error)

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

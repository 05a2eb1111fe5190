"""Windows -> the features that a task would get, and the shorter vectors that an index keeps."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.backbones.transformer import Transformer
from auricle.engine.engine import Engine, LoadedBranch
from auricle.task.manifest import Branch
from auricle_workbench.index.placing import place

WINDOW_S = 1

_WIDTH = 1024
_FORMAT = 1  # raise it when the same audio would get other rows


class Embedder:
    def __init__(self, engine: Engine, sample_rate: int) -> None:
        backbone = engine.backbones.first
        assert isinstance(backbone, Transformer)  # as all are that have a name
        self.engine, self.backbone = engine, backbone
        front_end = backbone.front_end(WINDOW_S, sample_rate)
        self.branch = Branch(
            kind="linear", backbone=backbone.id, front_end=front_end, profile=backbone.profile()
        )
        self.rate, self.window = front_end.windowing
        self.hop = self.window // HOPS
        self.features_width = backbone.features(self.branch.graph)
        self.width = min(_WIDTH, self.features_width)
        # A count sketch: each value is a signed sum of a few features, which keeps dot products
        # nearly as they were. It comes from a hash, so no release of numpy can change it.
        draws = np.frombuffer(hashlib.shake_128().digest(4 * self.features_width), "<u4")
        self._order = np.argsort(draws, kind="stable")
        self._signs = np.where(draws % 2, np.float32(1), np.float32(-1))

    @property
    def key(self) -> str:
        """Embedders with the same key give the same vectors."""
        about = _FORMAT, self.branch.front_end.model_dump_json(), self.branch.graph.name
        return hashlib.sha256(repr(about).encode()).hexdigest()[:16]

    @cached_property
    def loaded(self) -> LoadedBranch:
        return self.engine.branch(self.branch.front_end, self.branch.graph, {})

    def features(self, windows: Iterable[Floats]) -> Floats:
        """[windows, features], without those that are digital silence."""
        found = self.engine.features([self.loaded], map(Window.of, windows))
        rows = [features for _, features in found if features is not None]
        return np.array(rows, np.float32).reshape(-1, self.features_width)

    def vectors(self, features: Floats) -> Floats:
        signed = (features * self._signs)[:, self._order]
        starts = np.arange(self.width) * self.features_width // self.width
        return np.add.reduceat(signed, starts, 1)

    def part(self, samples: Floats) -> tuple[list[int], Floats]:
        """The hops on which a part's windows start, and their vectors."""
        windows = {x: samples[x * self.hop :][: self.window] for x in place(samples, self.window)}
        hops = [hop for hop, window in windows.items() if not Window.of(window).silent]
        return hops, self.vectors(self.features(windows[hop] for hop in hops))

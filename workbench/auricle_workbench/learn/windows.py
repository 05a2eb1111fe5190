"""Decisions -> the features of the windows that are learnt from. Each is computed once."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.audio.windows import Window
from auricle.errors import BadAudio
from auricle_training.learn.features import Features
from auricle_workbench.examples import Examples
from auricle_workbench.index import Index
from auricle_workbench.index.excerpts import opening
from auricle_workbench.spans import Span

_UNLABELLED = 200  # windows
_PIECES = 8  # of a long span
_MIXES = 2


class Windows:
    def __init__(self, index: Index) -> None:
        self.examples, self._index = Examples(index), index
        self._features = Features(index.embedder.engine)
        self._made: dict[tuple[Span, bool], Floats] = {}

    def features(self, windows: Iterable[Floats]) -> Floats:
        """[windows, features], without those that are digital silence."""
        embedder = self._index.embedder
        heard = [x for x in windows if len(x) and not Window.of(x).silent]
        rows = list(self._features.of(embedder.branch, {}, heard))
        return np.array(rows, np.float32).reshape(-1, embedder.features_width)

    def of(self, span: Span, *, labelled: bool) -> Floats:
        """The span as `/detect` meets it, and a labelled one over other backgrounds too."""
        if (span, labelled) not in self._made:
            windows = self._around(span) + (self._mixed(span) if labelled else [])
            self._made[span, labelled] = self.features(windows)
        return self._made[span, labelled]

    @cached_property
    def unlabelled(self) -> dict[Span, Floats]:
        """Windows from all over the recordings."""
        heard = self._index.sounding(_UNLABELLED)
        return dict(zip(heard, self.features(heard.values()), strict=True))

    def _around(self, span: Span) -> list[Floats]:
        """Windows of its file: one in the middle and one a hop to each side, or else all along."""
        index, size, hop = self._index, self._index.embedder.window, self._index.embedder.hop
        rate, end_s = index.embedder.rate, opening(span).end_s
        lead_s = min(span.start_s, HOPS * index.hop_s)
        wider = replace(span, start_s=span.start_s - lead_s, end_s=end_s + HOPS * index.hop_s)
        samples = index.audio(wider)
        first = round(lead_s * rate)
        end = min(first + round((end_s - span.start_s) * rate), len(samples))
        if end <= first:
            return []
        if end - first > size + hop:
            starts = np.linspace(first, end - size, min(2 * (end - first) // size, _PIECES))
        else:
            starts = (first + end - size) // 2 + hop * np.array([0, -1, 1])
        starts = starts.astype(int).clip(0, max(len(samples) - size, 0))
        return [samples[start : start + size] for start in dict.fromkeys(starts.tolist())]

    def _mixed(self, span: Span) -> list[Floats]:
        examples, number = self.examples, zlib.crc32(f"{span.file.name!r}{span.start_s}".encode())
        try:
            pieces = examples.pieces(examples.sound(span), _MIXES)
        except BadAudio:  # it is silent
            return []
        return [examples.mixed(pieces[i % len(pieces)], number + i) for i in range(_MIXES)]

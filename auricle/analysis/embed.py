"""A vector for each window, for search and clustering."""

import math
from collections.abc import Sequence
from typing import IO

import numpy as np

from auricle import defaults
from auricle.analysis.describe import span, warnings
from auricle.api.replies import Embedded, Embeddings
from auricle.audio.front_end import Floats
from auricle.audio.presets import RATE
from auricle.audio.windows import windows
from auricle.backbones.transformer import FIXED_HOP_WINDOWS_S
from auricle.engine.engine import Engine, LoadedBranch
from auricle.engine.ticket import Ticket
from auricle.errors import BadRequest

MAX_VALUES = 4_000_000  # in one reply


def bare_branch(engine: Engine, window_s: float | None) -> LoadedBranch:
    """The first backbone with no adapter."""
    if window_s not in (None, *FIXED_HOP_WINDOWS_S):
        raise BadRequest(f"window_s must be one of {', '.join(map(str, FIXED_HOP_WINDOWS_S))}.")
    backbone = engine.backbones.first
    if window_s is None:  # no longer than the backbone was trained on
        window_s = min(defaults.WINDOW_S, max(backbone.fixed_windows_s("fast") or [math.inf]))
    front_end = backbone.front_end(window_s, RATE)
    return engine.branch(
        front_end, backbone.graph(front_end, backbone.profile(), learned=False), {}
    )


def embed(
    engine: Engine,
    branches: Sequence[LoadedBranch],
    audio: IO[bytes],
    channel: int | None,
    ticket: Ticket,
) -> Embeddings:
    """The reply names no task: the caller knows whose branches these are."""
    front_end, segments = branches[0].front_end, []
    pairs = [(engine.backbones[branch.graph.backbone], branch.graph) for branch in branches]
    ends = np.cumsum([backbone.features(graph) for backbone, graph in pairs])

    def embedding(features: Floats) -> list[float]:
        parts = zip(pairs, np.split(features, ends[:-1]), strict=True)
        vectors = [backbone.embedding(graph, part) for (backbone, graph), part in parts]
        return np.concatenate(vectors).round(5).tolist()

    size = len(embedding(np.zeros(ends[-1], np.float32)))
    with ticket.recording(audio, channel, MAX_VALUES // size * front_end.window_s) as heard:
        split = windows(heard.blocks(front_end.sample_rate), front_end.window)
        for window, features in engine.features(branches, split, ticket):
            vector = None if features is None else embedding(features)
            segments.append(Embedded(**span(front_end, window), embedding=vector))
    return Embeddings(
        task=None,
        version=None,
        duration_s=round(heard.duration_s, 4),
        warnings=warnings(front_end, heard),
        segments=segments,
    )

"""A vector for each window, for search and clustering."""

from typing import IO

import numpy as np

from auricle.analysis.describe import span, warnings
from auricle.api.replies import Embedded, Embeddings
from auricle.audio.presets import RATE
from auricle.audio.windows import windows
from auricle.backbones.transformer import FIXED_HOP_WINDOWS_S
from auricle.engine.engine import Branch, Engine
from auricle.engine.ticket import Ticket
from auricle.errors import BadRequest

MAX_VALUES = 4_000_000  # in one reply


def bare_branch(engine: Engine, window_s: float) -> Branch:
    """The first backbone with no adapter, on the graph that its `fast` tasks use."""
    if window_s not in FIXED_HOP_WINDOWS_S:
        raise BadRequest(f"window_s must be one of {', '.join(map(str, FIXED_HOP_WINDOWS_S))}.")
    backbone = engine.backbones.first
    front_end = backbone.front_end(window_s, RATE)
    return engine.branch(front_end, backbone.graph(front_end, backbone.profile()), {})


def embed(
    engine: Engine, branch: Branch, audio: IO[bytes], channel: int | None, ticket: Ticket
) -> Embeddings:
    """The reply names no task: the caller knows whose branch this is."""
    front_end, graph, segments = branch.front_end, branch.graph, []
    backbone = engine.backbones[graph.backbone]
    size = len(backbone.embedding(graph, np.zeros(backbone.features(graph), np.float32)))
    with ticket.recording(audio, channel, MAX_VALUES // size * front_end.window_s) as heard:
        split = windows(heard.blocks(front_end.sample_rate), front_end.window)
        for window, features in engine.features(branch, split, ticket):
            vector = None
            if features is not None:
                vector = backbone.embedding(graph, features).round(5).tolist()
            segments.append(Embedded(**span(front_end, window), embedding=vector))
    return Embeddings(
        task=None,
        version=None,
        duration_s=round(heard.duration_s, 4),
        warnings=warnings(front_end, heard),
        segments=segments,
    )

"""A vector for each window, for search and clustering."""

import dataclasses
from dataclasses import dataclass
from typing import IO

import numpy as np

from auricle.analysis.describe import span, warnings
from auricle.api.replies import Embedded, Embeddings
from auricle.audio.decode import Recording
from auricle.audio.front_end import FrontEnd
from auricle.audio.presets import FIXED_HOP_WINDOWS_S, RATE, ast_front_end, fast_front_end
from auricle.audio.windows import windows
from auricle.engine.engine import Engine
from auricle.engine.runner import Weights
from auricle.engine.scheduler import Ticket
from auricle.errors import BadRequest
from auricle.model.profile import PROFILES
from auricle.model.sls_shapes import FEATURES
from auricle.task.manifest import Graph, SlsGraph

MAX_VALUES = 4_000_000  # in one reply


@dataclass(frozen=True)
class Encoder:
    front_end: FrontEnd
    graph: Graph | SlsGraph
    weights: Weights


def bare_encoder(engine: Engine, window_s: float) -> Encoder:
    """The backbone with no adapter, on the graph that `fast` tasks use."""
    if window_s not in FIXED_HOP_WINDOWS_S:
        raise BadRequest(f"window_s must be one of {', '.join(map(str, FIXED_HOP_WINDOWS_S))}.")
    checkpoint, profile = engine.checkpoint, PROFILES["fast"]
    if checkpoint.preprocessor:
        front_end = ast_front_end(checkpoint.preprocessor, window_s, keep_level=False)
    else:
        front_end = fast_front_end(RATE, window_s)
    profile = dataclasses.replace(profile, pooled_blocks=(min(profile.depth, checkpoint.depth),))
    graph = Graph(profile=profile, mels=front_end.mels, frames=front_end.frames)
    engine.runner.prepare(graph)
    return Encoder(front_end, graph, engine.no_adapter(graph))


def embed(
    engine: Engine, encoder: Encoder, audio: IO[bytes], channel: int | None, ticket: Ticket
) -> Embeddings:
    """The reply names no task: the caller knows whose encoder this is."""
    front_end, graph, segments = encoder.front_end, encoder.graph, []
    if isinstance(graph, SlsGraph):
        blocks, width = 1, FEATURES
    else:
        blocks, width = len(graph.profile.pooled_blocks), engine.checkpoint.width
    most_s = MAX_VALUES // (blocks * width) * front_end.window_s
    with Recording(audio, channel, most_s, ticket.receipt) as heard:
        split = windows(heard.blocks(front_end.sample_rate), front_end.window)
        for window, features in engine.features(front_end, graph, encoder.weights, split, ticket):
            vector = None
            if features is not None:  # rows are averaged, as vector indexes want few dimensions
                mean = features.reshape(blocks, -1, width).mean(1, np.float64)
                vector = mean.ravel().round(5).tolist()
            segments.append(Embedded(**span(front_end, window), embedding=vector))
    return Embeddings(
        task=None,
        version=None,
        duration_s=round(heard.duration_s, 4),
        warnings=warnings(front_end, heard),
        segments=segments,
    )

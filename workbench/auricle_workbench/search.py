"""Ranks the moments of some recordings by how much they sound like one example."""

from itertools import cycle, islice

import numpy as np

from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.task.self_check import signal
from auricle_workbench.examples import Examples
from auricle_workbench.index import Index
from auricle_workbench.spans import Hit, Span

_MIXES = 8  # windows that are made from the example
_LONGEST = 10 * HOPS  # of a hit
_SAMPLE = 2000  # windows that stand for the recordings
_DAMPED = 12  # directions
_WINDOWS_PER_DIRECTION = 20  # with fewer, a direction may be one sound's own


def search(index: Index, example: Span, top: int) -> list[Hit]:
    """The best first. Each is about as long as the example, and no two overlap."""
    examples = Examples(index)
    sound = examples.sound(example)
    if not len(index):
        return []
    scores = similarity(index, examples, sound)
    hops = min(len(sound) // index.embedder.hop, _LONGEST)
    if hops > HOPS + 1:
        scores = _means(index, scores, hops)
    else:
        hops = HOPS
    best = islice(index.apart(np.argsort(-scores), hops), top)
    return [Hit(index.span(window, hops), float(scores[window])) for window in best]


def similarity(index: Index, examples: Examples, sound: Floats) -> Floats:
    """Each window's cosine with the sound, about the recordings' centre.

    The directions in which the recordings vary most are those of their backgrounds, so they are
    damped.
    """
    embedder = index.embedder
    pieces = islice(cycle(examples.pieces(sound, _MIXES)), _MIXES)
    windows = [examples.mixed(piece, number) for number, piece in enumerate(pieces)]
    # The generated signal keeps the centre apart from recordings that hold only one sound.
    windows.append(signal(embedder.branch.front_end))
    *mixes, other = embedder.vectors(embedder.features(windows))
    sample: Floats = np.vstack([index.vectors(index.spread(_SAMPLE)), other])
    centre: Floats = sample.mean(0)
    sample -= centre
    axes, lost = _main_directions(sample)

    query = np.array(mixes) - centre
    query /= np.sqrt(_squares(np.square(query).sum(1), query @ axes, lost))[:, None]
    query = query.mean(0)
    query /= np.sqrt(_squares(query @ query, query @ axes, lost))
    columns: Floats = np.column_stack([query - axes @ (lost * (query @ axes)), centre, axes])
    products, squares = index.products(columns)
    products -= centre @ columns
    squares -= 2 * products[:, 1] + centre @ centre
    return np.clip(products[:, 0] / np.sqrt(_squares(squares, products[:, 2:], lost)), -1, 1)


def _main_directions(rows: Floats) -> tuple[Floats, Floats]:
    """Their axes, and the share of each one's variance that is over that of the next direction."""
    count = min(_DAMPED, len(rows) // _WINDOWS_PER_DIRECTION, rows.shape[1] - 1)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], 2 * count + 1), np.float32)
    for _ in range(3):  # subspace iteration, as a full decomposition takes half a second
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    _, spreads, turn = np.linalg.svd(rows @ basis, full_matrices=False)
    variances = np.square(spreads) + 1e-3 * np.square(spreads[0]) + 1e-12
    return basis @ turn[:count].T, 1 - variances[count] / variances[:count]


def _squares(squares: Floats, along: Floats, lost: Floats) -> Floats:
    """Squared lengths after damping."""
    return np.maximum(squares - np.square(along) @ lost, 1e-6)


def _means(index: Index, scores: Floats, hops: int) -> Floats:
    """Over the windows within `hops` from each one's start. Silence counts as 0."""
    sums = np.r_[0, scores.cumsum(dtype=np.float64)]
    ends = np.searchsorted(index.places, index.places + hops - HOPS, "right")
    counts = np.maximum(ends - np.arange(len(index)), hops // HOPS)
    return ((sums[ends] - sums[:-1]) / counts).astype(np.float32)

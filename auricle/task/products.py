"""A head's weights times several windows' features, in pieces that stay in a core's cache.

One matrix product would round a window's sums by what it is batched with. It would also wake
BLAS's threads, which then spin and slow the next pass.
"""

from functools import cache

import numpy as np

from auricle.audio.front_end import Floats

_ROWS, _COLUMNS = 64, 1024  # of a piece, at most


def products(windows: Floats, weights: Floats) -> Floats:
    """`windows @ weights.T`. Each row is the same, to the bit, whatever the others are."""
    width = _piece_width(weights.shape[1])

    def strips(rows: Floats) -> Floats:
        return rows.reshape(len(rows), -1, width).swapaxes(0, 1)

    def block(rows: Floats) -> Floats:
        parts = np.matvec(strips(rows)[:, None], strips(windows), order="C")
        return parts.cumsum(0)[-1].copy()  # `sum` adds in an order that depends on the shape

    return np.hstack([block(weights[at : at + _ROWS]) for at in range(0, len(weights), _ROWS)])


@cache
def _piece_width(columns: int) -> int:
    """Features come in multiples of a backbone's width, so there is a large divisor."""
    return next(width for width in range(_COLUMNS, 0, -1) if columns % width == 0)

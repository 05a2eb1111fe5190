"""How many pairs of a query and a key one head of each kind of attention weighs."""

from collections import Counter
from math import ceil

from auricle.model.profile import SLS_WINDOW, Attention, Grid


def pairs(attention: Attention, grid: Grid) -> int:
    """Equation 3, divided by d. For SLS, the mean over its two halves of the heads."""
    patches = grid.rows * grid.columns
    between_patches = {
        "global": patches**2,
        "fta": patches * (grid.rows + grid.columns - 1),
        "sls": sum(_along(grid.rows, x) * _along(grid.columns, x) for x in (False, True)) // 2,
    }
    return between_patches[attention] + grid.tokens**2 - patches**2  # the rest have a class token


def _along(side: int, shuffled: bool) -> int:
    windows = ceil(side / SLS_WINDOW)
    sizes = Counter(i % windows if shuffled else i // SLS_WINDOW for i in range(side))
    return sum(size**2 for size in sizes.values())

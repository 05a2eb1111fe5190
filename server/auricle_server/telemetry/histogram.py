"""A histogram's counts. prometheus_client's own walks its buckets and takes two locks to add."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self.sum = 0.0
        self._bounds, self._counts = bounds, [0] * (len(bounds) + 1)
        self._names = [*(str(float(bound)) for bound in bounds), "+Inf"]

    def add(self, value: float, times: int = 1) -> None:
        self._counts[bisect_left(self._bounds, value)] += times
        self.sum += value * times

    def buckets(self) -> list[tuple[str, int]]:
        """Each upper bound, and how many values are at or under it."""
        return list(zip(self._names, accumulate(self._counts), strict=True))

"""Events against annotations: what was found, missed and false, and the figures from that."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from scipy.special import gammaincinv

from auricle_training.data.labels.background import Span
from auricle_training.measure.metrics import with_interval


@dataclass(frozen=True)
class Counts:
    annotated: int = 0
    found: int = 0
    false_alarms: int = 0
    annotated_s: float = 0
    covered_s: float = 0  # of the annotated time, by events of its label

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def reported(self) -> int:
        return self.found + self.false_alarms

    @property
    def f1(self) -> float:
        return 2 * self.found / max(self.annotated + self.reported, 1)

    def figures(self, hours: float) -> dict[str, float]:
        """With 95% intervals. A share of nothing is left out."""
        figures: dict[str, float] = {
            "annotated": self.annotated,
            "found": self.found,
            "false_alarms": self.false_alarms,
        }
        if self.reported:
            figures |= with_interval("precision", self.found / self.reported, self.reported)
        if self.annotated:
            figures |= with_interval("recall", self.found / self.annotated, self.annotated)
            figures |= {"f1": self.f1, "time_covered": self.covered_s / (self.annotated_s or 1)}
        # The exact interval of a Poisson count.
        low = gammaincinv(self.false_alarms, 0.025) if self.false_alarms else 0
        high = gammaincinv(self.false_alarms + 1, 0.975)
        return figures | {
            "false_alarms_per_hour": self.false_alarms / hours,
            "false_alarms_per_hour_low": float(low) / hours,
            "false_alarms_per_hour_high": float(high) / hours,
        }


def match(truth: Sequence[Span], events: Sequence[Span]) -> set[int]:
    """The events that pair off with an annotation that they overlap, as many as can.

    Both are in order. So one event over ten calls finds one, and a call cut in two is also false.
    """
    paired, call, event = set(), 0, 0
    while call < len(truth) and event < len(events):
        if events[event][1] <= truth[call][0]:
            event += 1
        elif truth[call][1] <= events[event][0]:
            call += 1
        else:
            paired.add(event)
            call, event = call + 1, event + 1
    return paired


def shared_s(spans: Iterable[Span], others: Sequence[Span]) -> float:
    """The time that both cover. `others` are in order, and do not overlap."""
    total = 0.0
    for start, end in spans:
        at = bisect_right(others, start, key=lambda other: other[1])
        while at < len(others) and others[at][0] < end:
            total += min(end, others[at][1]) - max(start, others[at][0])
            at += 1
    return total

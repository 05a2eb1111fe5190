"""An operating point: a task's thresholds, and its rules for making events.

A URL or a command line holds a threshold as 0.7 for every label, or dog:0.7 for one.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from pydantic import Field

from auricle.api.schema import Closed, checked
from auricle.errors import BadRequest

Thresholds = float | Mapping[str, float] | None
OTHERS = "*"  # the key that stands for every other label

ABOUT = {
    "max_gap_s": "The longest pause inside one event. Default: the task's.",
    "min_duration_s": "The shortest event. Default: the task's.",
    "min_windows": "How many windows must reach the threshold, 1 to 4. Default: the task's.",
    "edge_db": "Sound this many dB under a nearby peak is a pause. Default: the task's.",
    "keep_steady": "Whether the steady noise floor can be an event. Default: the task's.",
    "keep_uncertain": "Also give the events whose audio is unlike the training clips.",
}


def _rule(**limits: Any) -> Any:
    return Field(default=None, exclude_if=lambda value: value is None, **limits)


class LabelRules(Closed):
    """The rules that can differ between labels. None leaves one to the next in line."""

    max_gap_s: float | None = _rule(ge=0, le=3600)
    min_duration_s: float | None = _rule(ge=0, le=3600)
    min_windows: int | None = _rule(ge=1, le=4)
    edge_db: float | None = _rule(gt=0, le=120)


class EventRules(LabelRules):
    keep_steady: bool | None = _rule()

    def over(self, other: LabelRules) -> "EventRules":
        """These rules, and the other's where these say nothing."""
        own = {name: getattr(other, name, None) for name in EventRules.model_fields}
        return EventRules(**own | self.model_dump(include=set(own)))


class EventOptions(TypedDict, total=False):
    """What a request can say about events, besides thresholds. None keeps the task's rule."""

    max_gap_s: float | None
    min_duration_s: float | None
    min_windows: int | None
    edge_db: float | None
    keep_steady: bool | None
    keep_uncertain: bool


class EventRequest(EventRules):
    keep_uncertain: bool = False

    @classmethod
    def of(cls, options: EventOptions) -> "EventRequest":
        return checked(cls, **options)


def by_label(thresholds: Thresholds) -> Mapping[str, float]:
    if thresholds is None:
        return {}
    return thresholds if isinstance(thresholds, Mapping) else {OTHERS: thresholds}


def format_thresholds(thresholds: Thresholds) -> list[str]:
    return [f"{label}:{value}" for label, value in by_label(thresholds).items()]


def parse_thresholds(texts: Iterable[str] | None) -> dict[str, float]:
    thresholds = {}
    for text in texts or ():
        label, _, value = text.rpartition(":")
        try:
            thresholds[label or OTHERS] = float(value)
        except ValueError:
            raise BadRequest(
                f"{text[:220]!r} is not a threshold. Use 0.7 for every label, or dog:0.7 for one."
            ) from None
    return thresholds

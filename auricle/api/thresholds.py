"""Thresholds as a URL or a command line holds them: 0.7 for every label, or dog:0.7 for one."""

from collections.abc import Iterable, Mapping

from auricle.errors import BadRequest

Thresholds = float | Mapping[str, float] | None
OTHERS = "*"  # the key that stands for every other label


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

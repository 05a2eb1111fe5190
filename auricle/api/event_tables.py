"""A recording's events as the tables that other programs open."""

from typing import Literal

from auricle.api.escaping import cell, csv_lines
from auricle.api.replies import Detection

TableFormat = Literal["csv", "audacity", "raven"]

_RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    "Label\tScore\tStatus\n"
)


def event_table(found: Detection, format: TableFormat, channel: int | None = None) -> str:
    """`channel` counts from 0, as in the request."""
    if format == "csv":
        rows = ((e.start_s, e.end_s, e.label, round(e.score, 4), e.status) for e in found.events)
        return csv_lines([("start_s", "end_s", "label", "score", "status"), *rows])
    if format == "audacity":
        return "".join(f"{e.start_s:.6f}\t{e.end_s:.6f}\t{cell(e.label)}\n" for e in found.events)
    low, high = found.band_hz
    return _RAVEN + "".join(
        f"{number}\tSpectrogram 1\t{(channel or 0) + 1}\t{e.start_s:.4f}\t{e.end_s:.4f}\t"
        f"{low:.1f}\t{high:.1f}\t{cell(e.label)}\t{e.score:.4f}\t{e.status}\n"
        for number, e in enumerate(found.events, start=1)
    )

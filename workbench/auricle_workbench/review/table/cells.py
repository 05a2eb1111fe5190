"""Spells a decision so that a spreadsheet leaves it alone and training reads it back."""

import json
import math
import os
import re
from pathlib import Path

from auricle.api.escaping import cell, plain
from auricle.errors import BadRequest
from auricle.task.manifest import MAX_LABEL_LENGTH
from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.spelling import tidy
from auricle_training.data.tables import columns
from auricle_training.data.tables.label_cells import is_blank
from auricle_training.data.tables.spans import SpanReader
from auricle_training.data.tables.table import Row, Table
from auricle_workbench.review.table.read import ASKED, HIGH_HZ, LOW_HZ, SAMPLE
from auricle_workbench.spans import Decision

_UNITS_S = columns.START | columns.END | columns.OFFSET | columns.DURATION
_WORDS = re.compile(r"[^\W\d_][^,;|]*")
_MONTH_AND_DAY = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\W*\d", re.I)


def check_label(typed: str) -> str:
    label = tidy(typed)
    if is_blank(label) or plain(label) != label or "' '" in label:
        raise BadRequest(f"{label[:80]!r} cannot be a label. Name the sound, as in 'tawny owl'.")
    if len(label) > MAX_LABEL_LENGTH:
        raise BadRequest(f"A label has at most {MAX_LABEL_LENGTH} characters.")
    return label


def _label_cell(label: str) -> str:
    """A list of one keeps `=1+1`, `007`, `Mar 3` and `owl; far` as they are, and as one label."""
    if _WORDS.fullmatch(label) and not _MONTH_AND_DAY.match(label):
        return label
    return json.dumps([label], ensure_ascii=False)


def can_be_named(file: Path) -> bool:
    """A table's reader takes a backslash for a slash, and a cell holds no control character."""
    return plain(file) == str(file).strip() and "\\" not in str(file)


def _file_cell(file: Path, folder: Path) -> str:
    """Relative to the table's folder, so that the two can be moved together."""
    name = os.path.relpath(file, folder)
    if os.path.commonpath([file, folder]) == file.anchor:
        return str(file)
    is_safe = cell(name) == name and not name.startswith(("#", " "))
    return name if is_safe else f"./{name}"


def _number_cell(number: float, decimal_mark: str) -> float | str:
    """Never three decimals, which could be read as thousands."""
    rounded = round(number, 2)
    if rounded == int(rounded):
        return int(rounded)
    return rounded if decimal_mark == "." else str(rounded).replace(".", decimal_mark)


def new_row(
    table: Table, header: list[str], decision: Decision, delimiter: str
) -> dict[int, object]:
    """A new row in the table's own columns and units. Adds to `header` those that it lacks."""

    def column(*names: str) -> int:
        keys = [columns.key(name) for name in names]
        for found in table.filled_column(keys), table.column(keys):
            if found is not None:
                return found
        header.append(names[0])
        return len(header) - 1

    span, times = decision.span, SpanReader(table).columns
    start, last = times if len(times) == 2 else (column("start"), column("end"))
    has_commas = any("," in row.cells[at] for row in table.rows for at in times)
    mark = "," if has_commas and delimiter != "," else "."
    name = _file_cell(span.file, table.path.parent)
    cells: dict[int, object] = {
        column(*columns.FILE): name,
        column(*columns.LABEL): _label_cell(decision.label or BACKGROUND),
        column(ASKED): _label_cell(decision.asked),
        column(SAMPLE): decision.stratum,
    }
    is_duration = columns.key(header[last]) in columns.DURATION
    for at, seconds in (start, span.start_s), (last, span.end_s - is_duration * span.start_s):
        cells[at] = _number_cell(seconds / _UNITS_S[columns.key(header[at])], mark)
    if span.band_hz:
        low, high = span.band_hz
        cells[column(LOW_HZ)], cells[column(HIGH_HZ)] = math.floor(low), math.ceil(high)
    return _sides(table, name) | cells


def _sides(table: Table, name: str) -> dict[int, object]:
    """Training wants a split, fold and group on all rows or none. A recording keeps its own."""
    file = table.file_column()
    wanted = os.path.normpath(name)
    same = (r for r in table.rows if file is not None and os.path.normpath(r.cells[file]) == wanted)
    earlier: Row | None = next(same, None)
    usual = {columns.SPLIT: "train", columns.FOLD: 1, columns.GROUP: name}
    return {
        at: earlier.cells[at] if earlier else value
        for names, value in usual.items()
        if (at := table.filled_column(names)) is not None
    }

"""Makes file names out of a table's IDs, and works out the pattern that would."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from string import Formatter

from auricle.errors import BadData
from auricle_training.data.tables.columns import key
from auricle_training.data.tables.table import Row, Table

EXAMPLE = "Put a column's heading in braces, as in 'songs/xc{file_id}.ogg'."
WHOLE = re.compile(r"(\d+)[.,]0+")  # pandas writes the ID 7 as 7.0 once its column has a gap
SAMPLE_ROWS = 5


def fields(pattern: str) -> list[str]:
    try:
        names = [name for _, name, _, _ in Formatter().parse(pattern) if name is not None]
    except ValueError as error:
        raise BadData(f"--file-pattern '{pattern}' cannot be read ({error}). {EXAMPLE}") from None
    if not names or not all(map(key, names)):
        raise BadData(f"--file-pattern '{pattern}' names no column. {EXAMPLE}")
    return names


def apply_pattern(table: Table, pattern: str) -> Table:
    """The table, which must have the pattern's columns, with a file column added."""
    used = {
        name: column
        for name in fields(pattern)
        if (column := table.column([key(name)])) is not None
    }
    parts = list(Formatter().parse(pattern))
    names = [
        "".join(
            text + (_field(table, row, used[name], spec or "") if name else "")
            for text, name, spec, _ in parts
        )
        for row in table.rows
    ]
    return replace(table.with_column(names), file=len(table.header), spent=tuple(used.values()))


def infer_pattern(table: Table, audio: list[Path]) -> str | None:
    """The pattern of one column that finds the most files, if it finds those of most rows."""
    names = {os.path.relpath(file, table.path.parent).replace(os.sep, "/") for file in audio}
    best, most = None, 0
    for column, heading in enumerate(table.header):
        values = list(dict.fromkeys(_id(row.cells[column]) for row in table.rows))
        if not key(heading) or re.search(r"[{}:!\[\]']", heading):
            continue
        shapes = Counter(shape for value in values[:SAMPLE_ROWS] for shape in _shapes(value, names))
        for (before, width, after), _ in shapes.most_common(20):
            found = sum(before + value.zfill(width) + after in names for value in values)
            if found > max(most, len(values) / 2):
                spec = f":0{width}d" if width else ""
                best, most = f"{before}{{{heading}{spec}}}{after}", found
    return best


def _shapes(value: str, names: set[str]) -> list[tuple[str, int, str]]:
    """What stands before the value in each name, the width that zeros fill, and what follows."""
    if not value:
        return []
    zeros = "0*" if value.isdecimal() else ""
    place = re.compile(rf"(?<!\d){zeros}{re.escape(value)}(?!\d)")
    return [
        (name[: match.start()], 0 if match[0] == value else len(match[0]), name[match.end() :])
        for name in sorted(name for name in names if value in name)
        for match in place.finditer(name)
    ]


def _field(table: Table, row: Row, column: int, spec: str) -> str:
    if not (value := _id(row.cells[column])):
        raise table.bad_cell(row, column, "is empty. Name the audio file, or remove the row.")
    try:
        return format(int(value) if spec and value.isdecimal() else value, spec)
    except ValueError:
        raise table.bad_cell(row, column, f"does not fit '{spec}' in --file-pattern.") from None


def _id(cell: str) -> str:
    return whole[1] if (whole := WHOLE.fullmatch(cell)) else cell

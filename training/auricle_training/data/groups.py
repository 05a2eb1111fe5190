"""Says which clips must stay on one side of a split."""

import re
from dataclasses import replace
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import DataSet
from auricle_training.data.labels.paths import capture, relative_name
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import tidy
from auricle_training.data.tables.label_cells import is_blank
from auricle_training.data.tables.table import Row, Table


def read_group(table: Table, row: Row, column: int) -> str:
    if is_blank(row.cells[column]):
        raise table.bad_cell(row, column, "names no group. Give every row one.")
    # "Ann" and "ann", or 7 and 7.0, must not land on opposite sides.
    return tidy(row.cells[column]).casefold().removesuffix(".0")


def group_by_pattern(data: DataSet, root: Path, pattern: str, headings: list[str]) -> DataSet:
    known = f" The columns are {some(filter(None, headings), 20)}." if headings else ""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise BadData(
            f"--group-by '{pattern}' is not a column or a regular expression ({error}).{known}"
        ) from None
    clips = []
    unmatched: dict[str, None] = {}
    for clip in data.clips:
        name = relative_name(clip.path, root)
        if group := capture(expression, name):
            clips.append(replace(clip, group=group))
        else:
            unmatched[name] = None
    if unmatched:
        raise BadData(
            f"--group-by '{pattern}' finds no group in {count(len(unmatched), 'path')}: "
            f"{some(unmatched)}. Give a table's column, or a regular expression that matches "
            f"every path.{known}"
        )
    return replace(data, clips=tuple(clips))

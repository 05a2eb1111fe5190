"""Reads the start and end of each row of a table."""

import re
from collections import defaultdict
from itertools import combinations

from auricle.errors import BadData
from auricle_training.data.messages import some
from auricle_training.data.tables import columns
from auricle_training.data.tables.table import Row, Table
from auricle_training.data.tables.times import TimeReader, is_date, is_time

# Words in a heading that make its numbers times: alone, and in a pair of columns.
TIME_WORD = re.compile(r"time(stamp)?s?$|^(t|secs?|seconds|position|pos)$")
NOT_TIME = re.compile(r"freq|hz|id$|lat|lon|score|confidence|fold|channel|unnamed|index|^$")


class SpanReader:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._start = _time_column(table, columns.START)
        self._end = _time_column(table, columns.END)
        if self._start is None:
            self._start = table.filled_column(columns.OFFSET)
        elif self._end is None:
            self._end = table.filled_column(columns.OFFSET)
        # With no start, a duration only describes the file.
        needs_duration = self._start is not None and self._end is None
        self._duration = table.filled_column(columns.DURATION) if needs_duration else None
        self._last = self._end if self._duration is None else self._duration
        self.columns = [c for c in (self._start, self._last) if c is not None]
        self._times = TimeReader(row.cells[c] for row in table.rows for c in self.columns)
        self._units_s = columns.START | columns.END | columns.OFFSET | columns.DURATION
        for heading, key in zip(table.header, table.keys, strict=True):
            if not self.columns and columns.NO_UNIT.fullmatch(key):
                raise BadData(
                    f"{table}: the column {heading!r} is not in seconds. "
                    "Add columns `start` and `end` that are."
                )

    def require_no_hidden_times(self, file: int, label: int) -> None:
        """Read without its times, a file of several events would be one clip with every label."""
        table = self._table
        if self._last is not None or table.is_rewritten:
            return
        rows: defaultdict[str, list[Row]] = defaultdict(list)
        for row in table.rows:
            rows[row.cells[file]].append(row)
        repeated = [same for same in rows.values() if len(same) > 1]
        varying = [
            column
            for column, key in enumerate(table.keys)
            if column != label
            and key not in columns.LABEL
            and not NOT_TIME.search(key)
            and any(len({row.cells[column] for row in same}) > 1 for same in repeated)
            and all(is_time(row.cells[column]) for row in table.rows)
        ]
        is_pair = any(_precedes(table, *pair) for pair in combinations(varying, 2))
        if is_pair or any(c != self._start and TIME_WORD.search(table.keys[c]) for c in varying):
            raise BadData(
                f"{table}: the rows of one file differ in "
                f"{some(repr(table.header[column]) for column in varying)}. If those are times in "
                "the file, give each row a `start` and an `end`. If not, remove the columns."
            )

    def span(self, row: Row) -> tuple[float, float | None]:
        start_s = self._seconds(row, self._start) or 0
        last = self._last
        end_s = self._seconds(row, last)
        if last is None or end_s is None:
            return start_s, None
        if self._start is not None and not row.cells[self._start]:
            problem = "is empty, but the clip has an end. Write 0 for the start of the file."
            raise self._table.bad_cell(row, self._start, problem)
        if self._duration is not None:
            end_s = round(start_s + end_s, 6)
        if end_s <= start_s:
            problem = f"does not end the clip after its start at {start_s:g} s. Correct the times."
            raise self._table.bad_cell(row, last, problem)
        return start_s, end_s

    def notes(self) -> list[str]:
        # A workbook gives an error such as #REF! as an empty cell.
        if (start := self._start) is None or (end := self._last) is None:
            return []
        lines = [row.line for row in self._table.rows if row.cells[start] and not row.cells[end]]
        note = f"Read to the end of the file where {self._table} gives no end: line {some(lines)}."
        return [note] if lines else []

    def _seconds(self, row: Row, column: int | None) -> float | None:
        if column is None or not row.cells[column]:
            return None
        unit_s = self._units_s[self._table.keys[column]]
        return self._times.seconds(row.cells[column], self._table.where(row), unit_s)


def _precedes(table: Table, first: int, second: int) -> bool:
    times = TimeReader(row.cells[c] for row in table.rows for c in (first, second))
    return all(
        times.seconds(row.cells[first], table.where(row))
        < times.seconds(row.cells[second], table.where(row))
        for row in table.rows
    )


def _time_column(table: Table, names: dict[str, float]) -> int | None:
    column = table.filled_column(names)
    if column is None or "timestamp" not in table.keys[column]:
        return column
    # With one row for each file, a date only says when it was recorded.
    file = table.file_column()
    is_whole = file is not None and len({r.cells[file] for r in table.rows}) == len(table.rows)
    dated = [row for row in table.rows if is_date(row.cells[column])]
    if dated and not is_whole:
        problem = "is a date, not a time in the recording. Write the seconds from its start."
        raise table.bad_cell(dated[0], column, problem)
    return None if dated else column

"""A table's header and rows, whatever kind of file they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from auricle.errors import BadData
from auricle_training.data.tables.columns import FILE, key


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[Row]  # each as wide as the header
    sheet: str | None = None
    # Columns that a flag chose or a reader added. The others are found by their headings.
    file: int | None = None
    label: int | None = None
    spent: tuple[int, ...] = ()  # those that an added column was made from
    notes: tuple[str, ...] = ()  # on how the label column was made
    is_rewritten: bool = False  # its times are a reader's, so an empty one is meant
    holds_audio: bool = False  # its files were written from its cells, so their paths mean nothing
    origin: int | None = None  # then, a column that names the recordings which the audio is from

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet!r}" if self.sheet else str(self.path)

    @cached_property
    def keys(self) -> list[str]:
        return [key(heading) for heading in self.header]

    def where(self, row: Row) -> str:
        if self.path.suffix.lower() == ".json":
            return f"{self}, item {row.line}"
        return f"{self}, {'row' if self.sheet else 'line'} {row.line}"

    def with_column(self, cells: list[str]) -> "Table":
        """One more column, under no heading."""
        rows = [Row(r.line, [*r.cells, cell]) for r, cell in zip(self.rows, cells, strict=True)]
        return replace(self, header=[*self.header, ""], rows=rows)

    def file_column(self, names: Iterable[str] = FILE) -> int | None:
        return self.filled_column(names) if self.file is None else self.file

    def label_column(self, names: Iterable[str]) -> int | None:
        return self.filled_column(names) if self.label is None else self.label

    def column(self, names: Iterable[str]) -> int | None:
        """The position of the first of these names that heads a column."""
        name = next((name for name in names if name and name in self.keys), None)
        if name is None:
            return None
        first, *others = (i for i, heading in enumerate(self.keys) if heading == name)
        if any(row.cells[i] != row.cells[first] for i in others for row in self.rows):
            raise BadData(
                f"{self} has more than one column named {self.header[first]!r}. Keep one, or "
                "rename the others. Several labels go in one cell, as in dog;rain."
            )
        return first

    def filled_column(self, names: Iterable[str]) -> int | None:
        """As `column`, but a column with nothing in it counts as absent."""
        for name in names:
            column = self.column([name])
            if column is not None and any(row.cells[column] for row in self.rows):
                return column
        return None

    def bad_cell(self, row: Row, column: int, problem: str) -> BadData:
        value = f" {row.cells[column][:80]!r}" if row.cells[column] else ""
        return BadData(f"{self.where(row)}: {self.header[column]}{value} {problem}")

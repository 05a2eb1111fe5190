"""Opens delimited text, JSON Lines and workbooks as tables."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from auricle.errors import BadData
from auricle_training.data.tables.table import Row, Table
from auricle_training.data.text import read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (".csv", ".tsv", ".jsonl", *WORKBOOKS)
HEADER_WITHIN = 30  # rows, so that a title may stand above it

HeaderTest = Callable[[list[str]], bool]

csv.field_size_limit(2**30)  # one cell of Label Studio's holds all the regions of a recording


def open_tables(path: Path, is_header: HeaderTest) -> list[Table]:
    """One table per sheet that has a usable header, so possibly none."""
    if path.suffix.lower() in WORKBOOKS:
        return _open_workbook(path, is_header)
    text = read_text(path)
    if path.suffix.lower() == ".jsonl":
        table = _open_json_lines(path, text)
        return [table] if is_header(table.header) else []
    delimiter = find_delimiter(text, is_header)
    return _under_header(path, text_rows(path, text, delimiter), is_header) if delimiter else []


def records_table(path: Path, records: list[tuple[int, dict[str, Any]]]) -> Table:
    """From JSON objects, each with its place in the file."""
    header = list(dict.fromkeys(name for _, record in records for name in record))
    rows = [Row(n, [as_cell(record.get(name)) for name in header]) for n, record in records]
    return Table(path, header, rows)


def find_delimiter(text: str, is_header: HeaderTest) -> str | None:
    """The one that turns an early line into a header."""
    for line, delimiter in product(text[:65536].splitlines()[:HEADER_WITHIN], "\t,;|"):
        if is_header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
            return delimiter
    return None


def text_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # Strict, or a quote left open would swallow the rows after it.
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadData(
            f"{path}, line {line}: a quoted cell does not end at its closing quote ({error}). "
            'Close the quote just before the separator, and write a quote inside a cell as "".'
        ) from None


def _open_workbook(path: Path, is_header: HeaderTest) -> list[Table]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except CalamineError as error:
        raise BadData(
            f"{path} cannot be opened as a workbook ({error}). Save it again as .xlsx or .csv."
        ) from None
    return [
        table for s in sheets for table in _under_header(path, _sheet_rows(s), is_header, s.name)
    ]


def _sheet_rows(sheet: CalamineSheet) -> list[Row]:
    grid = [[as_cell(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:  # one label merged down over its files
            cells[left : left + 1] = grid[top][left : left + 1]
    return [Row(line, cells) for line, cells in enumerate(grid, 1)]


def _open_json_lines(path: Path, text: str) -> Table:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            records[number] = {**json.loads(line)}
        except (ValueError, TypeError):
            raise BadData(
                f"{path}, line {number}: {line.strip()[:60]!r} is not a JSON object. "
                'Write one on each line, such as {"file_name": "a.wav", "label": "dog"}.'
            ) from None
    return records_table(path, list(records.items()))


def as_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a workbook keeps the label 3 as 3.0
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value).strip()


def _under_header(
    path: Path, rows: Iterable[Row], is_header: HeaderTest, sheet: str | None = None
) -> list[Table]:
    rows = iter(rows)
    header = next((row.cells for row in islice(rows, HEADER_WITHIN) if is_header(row.cells)), None)
    if header is None:
        return []
    width = max(i for i, heading in enumerate(header, 1) if heading)
    table = Table(path, header[:width], [], sheet)
    for row in rows:
        cells = row.cells[:width] + [""] * (width - len(row.cells))
        if not any(cells) or cells == table.header or cells[0].startswith("# "):
            continue
        if not sheet and (extra := next(filter(None, row.cells[width:]), None)):
            raise BadData(
                f"{table.where(row)}: {extra!r} lies beyond the header's {width} columns. "
                "Put quotes around a cell that holds the separator, or give the column a name."
            )
        table.rows.append(Row(row.line, cells))
    return [table]

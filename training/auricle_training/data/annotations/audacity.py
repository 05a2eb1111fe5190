"""Audacity label files: a start, an end and a label on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from auricle_training.data.annotations.recordings import Annotations, Selection, recording_of
from auricle_training.data.locator import Locator
from auricle_training.data.tables.files import text_rows
from auricle_training.data.tables.label_cells import read_labels
from auricle_training.data.tables.table import Row, Table
from auricle_training.data.tables.times import TimeReader
from auricle_training.data.text import read_text

TIME = r' *"?-?\d[\d.,:eE+-]*"? *'
# Without tabs it takes decimals, since transcripts also begin with two whole numbers.
DECIMAL = r' *"?\d+\.\d[\deE+-]*"? *'
CONFIDENCE = re.compile(r"0[.,]\d+|1([.,]0+)?")  # BirdNET writes it after the label
LINES = {
    "\t": re.compile(rf"{TIME}\t{TIME}(\t|$)"),
    ";": re.compile(rf"{TIME};{TIME};"),
    ",": re.compile(rf"{DECIMAL},{DECIMAL},"),
    " ": re.compile(r"\s*\d+[.,]\d+ +\d+[.,]\d+(\s|$)"),
}


def is_audacity(text: str) -> bool:
    return _delimiter(text) is not None


def read_audacity(path: Path, locator: Locator, into: Annotations) -> None:
    table = Table(path, ["start", "end", "label"], [])
    for row in _rows(path):
        # A line that starts with a backslash gives the frequencies of the label above it.
        if not any(row.cells) or row.cells[0].startswith(("\\", "# ")):
            continue
        if any(row.cells[3:]) and not CONFIDENCE.fullmatch(" ".join(row.cells[3:]).strip()):
            problem = "is followed by a fourth cell. Keep three: start, end and label."
            raise table.bad_cell(row, 2, problem)
        table.rows.append(Row(row.line, [*row.cells, "", ""][:3]))
    times = TimeReader(cell for row in table.rows for cell in row.cells[:2])
    labels, notes = read_labels(table, 2)
    into.notes += notes
    selections = into.selections[recording_of(path, locator)]
    for row in table.rows:
        start_s, end_s = (times.seconds(cell, table.where(row)) for cell in row.cells[:2])
        if end_s < start_s:
            raise table.bad_cell(row, 1, "is before the start. Correct the times.")
        selections.append(Selection(start_s, end_s, labels[row.cells[2]]))


def _delimiter(text: str) -> str | None:
    lines = text[:4096].splitlines()[:10]
    return next((mark for mark, start in LINES.items() if any(map(start.match, lines))), None)


def _rows(path: Path) -> Iterator[Row]:
    text = read_text(path)
    delimiter = _delimiter(text) or " "
    if delimiter in ",;" or text.startswith('"'):  # it has been through a spreadsheet
        yield from text_rows(path, text, delimiter)
        return
    # Audacity quotes nothing, so a quote in a label is only a character.
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.split("\t") if "\t" in line else line.split(maxsplit=2)
        yield Row(number, [re.sub(r'^"([^"]*)"$', r"\1", cell.strip()) for cell in cells])

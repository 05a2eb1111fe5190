"""Reads a table of clips as decisions, with training's own readers."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from auricle.audio.files import visible_files
from auricle.errors import BadData
from auricle_training.data.labels.background import BACKGROUND, is_nocall
from auricle_training.data.locator import Locator
from auricle_training.data.spelling import plain, split_named, usual_spellings
from auricle_training.data.tables import columns
from auricle_training.data.tables.files import find_delimiter, open_tables
from auricle_training.data.tables.label_cells import read_labels
from auricle_training.data.tables.spans import SpanReader
from auricle_training.data.tables.table import Row, Table
from auricle_training.data.text import read_text
from auricle_workbench.spans import Decision, Span

ASKED, SAMPLE, LOW_HZ, HIGH_HZ = columns.REVIEW_ASKED, "review_sample", "low_hz", "high_hz"
_HEADER = ["file", "start", "end", "label", ASKED, SAMPLE, LOW_HZ, HIGH_HZ]
# A review writes whole hertz, so a mark before three digits is a spreadsheet's, for thousands.
_HERTZ = re.compile(r"(\d{1,3}(?:[,.'\s]?\d{3})*)(?:[.,]\d{1,2})?\s*(?:Hz)?", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    line: int
    decision: Decision  # `asked` is empty for background that the user listed
    reviewed: bool  # made in a review, and so it can be undone
    held_out: bool  # the user put it in the test split


@dataclass(frozen=True)
class Contents:
    table: Table
    text: str
    delimiter: str
    entries: list[Entry]
    missing: list[str]  # files that rows name, and that are not there


def is_background(label: str) -> bool:
    return plain(label) == BACKGROUND or is_nocall(label)


def is_header(cells: list[str]) -> bool:
    """In the tables of other tools, training takes the audio between the rows for background."""
    keys = [columns.key(cell) for cell in cells]
    if columns.is_raven(keys) or columns.is_birdnet(keys) or columns.is_label_studio(keys):
        return False
    return any(key in columns.FILE for key in keys) and any(key in columns.LABEL for key in keys)


def read_contents(file: Path, path: Path) -> Contents:
    """`file` is the table at `path`, or a draft of it."""
    text = read_text(file) if file.exists() else ""
    if not text.strip():
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        return Contents(Table(path, _HEADER, []), usual.join(_HEADER) + "\n", usual, [], [])
    delimiter = find_delimiter(text, is_header)
    if delimiter is None:
        raise BadData(
            f"{path} is not a table of clips, with the columns `file` and `label`. "
            "Give --labels such a table, or a new name."
        )
    table = replace(open_tables(file, is_header)[0], path=path)
    entries, missing = _entries(table) if table.rows else ([], [])
    return Contents(table, text, delimiter, entries, missing)


def _entries(table: Table) -> tuple[list[Entry], list[str]]:
    file, label = table.file_column(), table.label_column(columns.LABEL)
    if file is None or label is None:
        raise BadData(f"{table} has rows with no file or no label. Fill them in, or remove them.")
    spans = SpanReader(table)
    spans.require_no_hidden_times(file, label)
    asked, split = table.column([columns.key(ASKED)]), table.column(columns.SPLIT)
    sample, low, high = (table.column([columns.key(x)]) for x in (SAMPLE, LOW_HZ, HIGH_HZ))
    labels = read_labels(table, label)[0]
    questions = {} if asked is None else read_labels(table, asked)[0]
    usual = usual_spellings(x for found in (*labels.values(), *questions.values()) for x in found)
    paths = _find_files(table, file)

    entries = []
    for row in table.rows:
        if not labels[row.cells[label]]:
            raise table.bad_cell(row, label, "is missing. Give it a label, or remove the row.")
        if (path := paths[row.cells[file]]) is None:
            continue
        start_s, end_s = spans.span(row)
        question = () if asked is None else questions[row.cells[asked]]
        band_hz = _band_hz(table, row, low, high) if question else None
        span = Span(path, start_s, math.inf if end_s is None else end_s, band_hz)
        held_out = split is not None and split_named(row.cells[split]) == "test"
        for written in labels[row.cells[label]]:
            answer = None if is_background(written) else usual[written]
            sought = usual[question[0]] if question else answer or ""
            decision = Decision(span, sought, answer, "" if sample is None else row.cells[sample])
            entries.append(Entry(row.line, decision, bool(question), held_out))
    return entries, [name for name, path in paths.items() if path is None]


def _find_files(table: Table, column: int) -> dict[str, Path | None]:
    folder = table.path.parent
    locator = Locator(folder, visible_files(folder, locked=[]))
    paths = {}
    for name, row in {row.cells[column]: row for row in table.rows}.items():
        if not name:
            raise table.bad_cell(row, column, "is empty. Name the audio file, or remove the row.")
        found = locator.find(name, folder, table.where(row))
        paths[name] = found and found.resolve()
    return paths


def _band_hz(
    table: Table, row: Row, low: int | None, high: int | None
) -> tuple[float, float] | None:
    if low is None or high is None or not (row.cells[low] or row.cells[high]):
        return None

    def hertz(column: int) -> float:
        if written := _HERTZ.fullmatch(row.cells[column]):
            return float(re.sub(r"\D", "", written[1]))
        raise table.bad_cell(row, column, "is not a frequency. Write whole hertz, such as 1200.")

    band = hertz(low), hertz(high)
    if band[0] >= band[1]:
        raise table.bad_cell(row, high, f"is not above {LOW_HZ}. Correct it, or empty both.")
    return band

"""Says why a table cannot be read as it is, and which flags would read it."""

import re
import shlex
from pathlib import Path

from auricle.audio.files import is_audio
from auricle.errors import BadData
from auricle_training.data.annotations.label_studio import json_table
from auricle_training.data.messages import some
from auricle_training.data.spelling import plain
from auricle_training.data.tables import columns
from auricle_training.data.tables.file_pattern import fields, infer_pattern
from auricle_training.data.tables.files import open_tables
from auricle_training.data.tables.table import Table
from auricle_training.data.text import read_text


def explain(
    source: Path | Table, audio: list[Path], label_column: str | None, file_pattern: str | None
) -> str:
    table = source if isinstance(source, Table) else _open(source)
    if table is None:
        return (
            f"{source} has no header row that names both a file column and a label column. Head "
            "the two columns `file` and `label`, and separate them with a comma, semicolon or tab."
        )
    asked = [
        *([label_column] if label_column else []),
        *(fields(file_pattern) if file_pattern else []),
    ]
    if absent := [name for name in asked if columns.key(name) not in table.keys]:
        problem = f"{table} has no column {some(map(repr, absent))}."
    else:
        problem = f"{table} has no header row that names both a file column and a label column."
    flags = []
    has_file = any(key in columns.FILE for key in table.keys)
    pattern = file_pattern if file_pattern and not set(fields(file_pattern)) & set(absent) else None
    if not pattern and not has_file:
        pattern = infer_pattern(table, audio)
    if label_column and label_column not in absent:
        flags.append(f"--label-column {shlex.quote(label_column)}")
    elif not any(key in columns.LABEL for key in table.keys):
        flags.append(f"--label-column {_likely_label(table, pattern)}")
    if pattern or not has_file:
        flags.append(f"--file-pattern {shlex.quote(pattern or 'folder/{COLUMN}.wav')}")
    fix = f"Try {' '.join(flags)}" if flags else "Leave out the flag that names it"
    return f"{problem} Its columns are {some(filter(None, table.header), 20)}. {fix}"


def _open(path: Path) -> Table | None:
    try:
        if path.suffix.lower() == ".json":
            return json_table(path, read_text(path))
        return next(iter(open_tables(path, _is_words)), None)
    except BadData:  # it may be no table at all
        return None


def _is_words(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_heading = (re.search(r"[^\W\d]", cell) and not is_audio(Path(cell)) for cell in filled)
    return len(filled) > 1 and all(is_heading)


def _likely_label(table: Table, pattern: str | None) -> str:
    """A column of words that repeat, for choice one whose heading sounds like a label's."""
    taken = {*columns.FILE, *columns.SPLIT, *map(columns.key, fields(pattern) if pattern else ())}
    ranks = {}
    for column, key in enumerate(table.keys):
        values = {plain(row.cells[column]) for row in table.rows}
        if key and key not in taken and "" not in values and len(values) > 1:
            is_number = not any(character.isalpha() for value in values for character in value)
            is_unique = len(values) == len(table.rows)
            ranks[column] = (
                is_unique,
                not columns.PROBABLY_LABEL.search(key),
                not columns.POSSIBLY_LABEL.search(key),
                is_number,
            )
    return shlex.quote(table.header[min(ranks, key=ranks.__getitem__)]) if ranks else "COLUMN"

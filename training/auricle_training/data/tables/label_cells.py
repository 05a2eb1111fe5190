"""Reads a column of labels, where a cell may hold several."""

import ast
import re
from collections import Counter

from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.messages import some
from auricle_training.data.spelling import plain
from auricle_training.data.tables.columns import PLURAL_LABEL
from auricle_training.data.tables.table import Table

NO_VALUE = re.compile(r"|n/a|na|nan|null|\?+|[-\u2013\u2014]+|#n/a|#[a-z/0]+[!?]")
SEPARATOR = re.compile(r"[;|\n]")


def is_blank(cell: str) -> bool:
    return bool(NO_VALUE.fullmatch(plain(cell)))


def read_labels(table: Table, column: int) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """The labels in each distinct cell, and notes."""
    rows = {row.cells[column]: row for row in reversed(table.rows)}
    labels = {cell: found for cell in rows if (found := _without_commas(cell)) is not None}
    commas = {cell: _parts(cell.split(",")) for cell in rows if cell not in labels}
    known = {plain(label) for found in labels.values() for label in found}
    uses = Counter(part for parts in set(map(_plain_set, commas.values())) for part in parts)
    lists_differ = any(len(found) > 1 for found in labels.values())
    is_plural = table.keys[column] in PLURAL_LABEL
    # "dog, rain" is two labels, but AudioSet's "Violin, fiddle" is one.
    for cell, parts in commas.items():
        names = _plain_set(parts)
        if names <= known or (not lists_differ and (is_plural or names & known)):
            labels[cell] = parts
        elif lists_differ or all(uses[name] == 1 for name in names):
            labels[cell] = (cell,)
        else:
            fix = f"Write {';'.join(parts)} for several, or {[cell]} for one."
            raise table.bad_cell(rows[cell], column, f"could be one label or several. {fix}")
    notes = []
    for how, is_split in (("several labels", True), ("one label", False)):
        if cells := sorted(cell for cell in commas if (labels[cell] != (cell,)) == is_split):
            notes.append(f"Read as {how}: {some(map(repr, cells), 3)}.")
    return labels, notes


def _without_commas(cell: str) -> tuple[str, ...] | None:
    """None where the answer depends on what a comma means."""
    if cell == "[]":  # unlike an empty cell, it says that there is nothing
        return (BACKGROUND,)
    if cell.startswith("[") and cell.endswith("]"):
        try:
            return _parts([str(item) for item in ast.literal_eval(re.sub(r"'\s+'", "','", cell))])
        except (ValueError, SyntaxError, TypeError):
            return _parts(re.split("[,;|]", cell[1:-1]))
    if "," in cell and not SEPARATOR.search(cell):
        return None
    return _parts(SEPARATOR.split(cell))


def _parts(parts: list[str]) -> tuple[str, ...]:
    return tuple(part.strip() for part in parts if not is_blank(part))


def _plain_set(parts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(plain, parts))

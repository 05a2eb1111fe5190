"""Tables with a row per clip. ESC-50, UrbanSound8K and audiofolder are such tables."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet, Split
from auricle_training.data.groups import read_group
from auricle_training.data.locator import Locator
from auricle_training.data.messages import some
from auricle_training.data.spelling import split_named, split_of_folder
from auricle_training.data.tables import columns
from auricle_training.data.tables.file_pattern import infer_pattern
from auricle_training.data.tables.label_cells import read_labels
from auricle_training.data.tables.spans import SpanReader
from auricle_training.data.tables.table import Row, Table

FOLD = re.compile(r"(?:fold)?[ _-]?(\d+)(?:[.,]0{1,2})?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    name: str
    groups: tuple[str, ...] = columns.GROUP
    is_published: bool = False  # its columns are known, and its rows are whole files


def read_clip_tables(tables: list[Table], locator: Locator, group_column: str | None) -> DataSet:
    layout = _layout(tables[0])
    notes: list[str] = []
    clips: dict[tuple[Path, float, float | None], tuple[Clip, str]] = {}
    for table, split in zip(tables, _splits(tables, locator.root), strict=True):
        for clip, where in _read_rows(table, split, locator, group_column, notes):
            span = (clip.path, clip.start_s, clip.end_s)
            if span in clips:
                clip, where = _merge(*clips[span], clip, where), clips[span][1]
            clips[span] = (clip, where)
    # Where some files were found, the names are right and the rest are lost.
    locator.require_all_found("" if clips else _suggest_pattern(tables[0], locator))
    if not layout.is_published:
        notes += locator.notes()
    return DataSet(tuple(c for c, _ in clips.values()), layout.name, tuple(dict.fromkeys(notes)))


def _suggest_pattern(table: Table, locator: Locator) -> str:
    pattern = infer_pattern(table, locator.audio)
    if pattern is None:
        return ""
    return f"\nThe files are found with --file-pattern {shlex.quote(pattern)}"


def _layout(table: Table) -> Layout:
    if {"filename", "category", "srcfile"} <= set(table.keys):
        return Layout("ESC-50", ("srcfile",), is_published=True)
    if {"slicefilename", "fsid"} <= set(table.keys):
        return Layout("UrbanSound8K", ("fsid",), is_published=True)
    if table.path.stem == "metadata" and "file_name" in table.header:
        return Layout("Hugging Face audiofolder")
    return Layout("a table")


def _splits(tables: list[Table], root: Path) -> list[Split | None]:
    """Several tables are one data set only if each is named for a split."""
    if len(tables) == 1:
        return [None]
    splits = [_split_in_name(table) or split_of_folder(table.path, root) for table in tables]
    if None in splits:
        raise BadData(
            f"More than one table lists clips: {'; '.join(map(str, tables))}. Give the path of a "
            "file with just one, or name each for its split: train, validation or test."
        )
    return splits


def _split_in_name(table: Table) -> Split | None:
    words = re.split(r"[\W_]+", f"{table.sheet or ''} {table.path.stem}")
    return next(filter(None, map(split_named, words)), None)


def _read_rows(
    table: Table, named: Split | None, locator: Locator, group_column: str | None, notes: list[str]
) -> Iterator[tuple[Clip, str]]:
    layout = _layout(table)
    file, label = table.file_column(), table.label_column(columns.LABEL)
    if file is None or label is None:
        empty = "file" if file is None else "label"
        raise BadData(f"{table} has nothing in its {empty} column. Add a row for each clip.")
    fold, split = table.filled_column(columns.FOLD), table.filled_column(columns.SPLIT)
    group = table.column([group_column]) if group_column else table.filled_column(layout.groups)
    group = table.origin if group is None else group
    asked = table.column([columns.key(columns.REVIEW_ASKED)])
    # UrbanSound8K's start and end are times in the source recording, not in the slice.
    spans = None if layout.is_published else SpanReader(table)
    labels, label_notes = read_labels(table, label)
    notes += [*table.notes, *label_notes]
    if spans:
        spans.require_no_hidden_times(file, label)
        notes += _unused(
            table, label, {file, label, fold, split, group, asked, *spans.columns, *table.spent}
        )
        notes += [] if table.is_rewritten else spans.notes()
    folder = table.path.parent
    for row in table.rows:
        if not row.cells[file]:
            raise table.bad_cell(row, file, "is empty. Name the audio file, or remove the row.")
        if not labels[row.cells[label]]:
            problem = f"is missing for {row.cells[file]!r}. Give it a label, or remove the row."
            raise table.bad_cell(row, label, problem)
        where = table.where(row)
        if (path := locator.find(row.cells[file], folder, where)) is None:
            continue
        start_s, end_s = spans.span(row) if spans else (0, None)
        side = named if split is None else _split(table, row, split)
        if side is None and layout.name == "Hugging Face audiofolder":
            side = _split_above_class(path, locator.root, labels[row.cells[label]])
        number = None if fold is None else _fold(table, row, fold, side)
        name = None if group is None else read_group(table, row, group)
        picked = asked is not None and bool(row.cells[asked])
        clip = Clip(path, labels[row.cells[label]], start_s, end_s, number, side, name, picked)
        yield clip, where


def _unused(table: Table, label: int, used: set[int | None]) -> list[str]:
    names = [repr(name) for i, name in enumerate(table.header) if name and i not in used]
    took = f"Took labels from the column {table.header[label]!r}. " if table.header[label] else ""
    return [f"{took}Did not use {some(names, 10)}."] if names else []


def _split_above_class(path: Path, root: Path, labels: tuple[str, ...]) -> Split | None:
    if not path.is_relative_to(root) or path.parent.name in labels:
        return None  # `train` is also a sound
    return split_of_folder(path, root)


def _split(table: Table, row: Row, column: int) -> Split:
    if split := split_named(row.cells[column]):
        return split
    raise table.bad_cell(row, column, "names no split. Write train, validation or test.")


def _fold(table: Table, row: Row, column: int, split: Split | None) -> int | None:
    if match := FOLD.fullmatch(row.cells[column]):
        return int(match[1])
    if not row.cells[column] and split in ("validation", "test"):
        return None
    raise table.bad_cell(row, column, "names no fold. Write a whole number, such as 1.")


def _merge(first: Clip, first_where: str, again: Clip, where: str) -> Clip:
    for field in ("fold", "split", "group"):
        if (old := getattr(first, field)) != (new := getattr(again, field)):
            raise BadData(
                f"{where}: {again.path.name} has the {field} {new!r}, but {old!r} at "
                f"{first_where}. Give a clip the same {field} on all its rows."
            )
    labels = tuple(dict.fromkeys(first.labels + again.labels))
    return replace(first, labels=labels, picked=first.picked and again.picked)

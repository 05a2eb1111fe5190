"""Raven selection tables."""

import re

from auricle.errors import BadData
from auricle_training.data.annotations.recordings import Annotations, Selection, recording_of
from auricle_training.data.groups import read_group
from auricle_training.data.locator import Locator
from auricle_training.data.messages import some
from auricle_training.data.tables import columns
from auricle_training.data.tables.label_cells import read_labels
from auricle_training.data.tables.table import Table
from auricle_training.data.tables.times import TimeReader

LABEL = (*columns.LABEL, "speciescode", "calltype", "soundtype", "call", "type", "tag1")
# Raven's own columns, most of which end with a unit.
MEASUREMENT = re.compile(r"selection|view|channel|notes?|(begin|end|file) .*|.*\(.*\)", re.I)


def read_raven(table: Table, locator: Locator, group_column: str | None, into: Annotations) -> None:
    begin, end = table.column(["begintimes"]), table.column(["endtimes"])
    if begin is None or end is None:
        raise BadData(f"{table} has no End Time (s) column. Export it again with that measurement.")
    file = table.file_column(["beginpath", "beginfile", *columns.FILE])
    offset = table.filled_column(["fileoffsets"])
    group = table.column([group_column]) if group_column else None
    label = _label_column(table, group)
    labels, notes = ({}, []) if label is None else read_labels(table, label)
    if label is not None:
        into.notes += [f"Took labels from the column {table.header[label]!r}.", *notes]
    if offset is None:
        _require_one_file(table)
    recording = recording_of(table.path, locator) if file is None else None
    if recording:
        into.selections.setdefault(recording, [])
    timed = [begin, end] if offset is None else [begin, end, offset]
    times = TimeReader(row.cells[column] for row in table.rows for column in timed)
    first, last = table.column(["beginfile"]), table.column(["endfile"])
    for row in table.rows:
        where = table.where(row)
        begin_s, end_s, *offset_s = (times.seconds(row.cells[c], where) for c in timed)
        if end_s < begin_s:
            raise table.bad_cell(row, end, "is before the begin time. Correct the times.")
        if first is not None and last is not None and row.cells[first] != row.cells[last]:
            problem = "is not the file that the selection begins in. Make it two selections."
            raise table.bad_cell(row, last, problem)
        path = (
            recording if file is None else locator.find(row.cells[file], table.path.parent, where)
        )
        if path is None:
            continue
        # Over a sequence of files, Begin Time counts from the start of the first.
        start_s = offset_s[0] if offset_s else begin_s
        if file is None and abs(start_s - begin_s) > 0.01:
            raise BadData(
                f"{where}: File Offset differs from Begin Time, so the table covers several "
                "files. Export it again with the Begin File measurement."
            )
        names = () if label is None else labels[row.cells[label]]
        name = None if group is None else read_group(table, row, group)
        selection = Selection(start_s, round(start_s + end_s - begin_s, 6), names, name)
        into.selections[path].append(selection)


def _label_column(table: Table, group: int | None) -> int | None:
    if (known := table.label_column(LABEL)) is not None:
        return known
    added = [
        column
        for column, heading in enumerate(table.header)
        if column != group
        and heading
        and not MEASUREMENT.fullmatch(heading)
        and table.keys[column] not in (*columns.FILE, "begintimes", "endtimes")
        and any(character.isalpha() for row in table.rows for character in row.cells[column])
    ]
    if len(added) > 1:
        raise BadData(
            f"{table}: the labels could be in {some(repr(table.header[c]) for c in added)}. "
            f"Choose one, as with --label-column '{table.header[added[0]]}'."
        )
    return added[0] if added else None


def _require_one_file(table: Table) -> None:
    file = table.filled_column(["beginpath", "beginfile"])
    if file is not None and len(names := sorted({row.cells[file] for row in table.rows})) > 1:
        raise BadData(
            f"{table} covers several files ({some(names, 3)}), and its times count from the start "
            "of the first. Export it again with the File Offset (s) measurement."
        )

"""BirdNET-Analyzer's results as CSV, which say what its selection tables say."""

from auricle_training.data.annotations.recordings import Annotations, Selection, recording_of
from auricle_training.data.groups import read_group
from auricle_training.data.locator import Locator
from auricle_training.data.tables import columns
from auricle_training.data.tables.label_cells import read_labels
from auricle_training.data.tables.spans import SpanReader
from auricle_training.data.tables.table import Table


def read_birdnet(
    table: Table, locator: Locator, group_column: str | None, into: Annotations
) -> None:
    file, label = table.file_column(), table.label_column(columns.LABEL)
    if file is None:  # an older table, or one with no rows
        recording = recording_of(table.path, locator)
        into.selections.setdefault(recording, [])
    labels, notes = ({}, []) if label is None else read_labels(table, label)
    if label is not None:
        into.notes += [f"Took labels from the column {table.header[label]!r}.", *notes]
    group = table.column([group_column]) if group_column else None
    spans = SpanReader(table)
    for row in table.rows:
        start_s, end_s = spans.span(row)
        if end_s is None:
            raise table.bad_cell(row, spans.columns[-1], "leaves a call with no end. Write one.")
        where = table.where(row)
        path = (
            recording if file is None else locator.find(row.cells[file], table.path.parent, where)
        )
        if path:
            names = () if label is None else labels[row.cells[label]]
            name = None if group is None else read_group(table, row, group)
            into.selections[path].append(Selection(start_s, end_s, names, name))

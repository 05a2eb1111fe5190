"""Label Studio's exports. Each becomes an ordinary table, with a row per clip."""

import ast
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import Any

from auricle.errors import BadData
from auricle_training.data.annotations.recordings import (
    Selection,
    cut_recording,
    selection_notes,
    unnamed_label,
)
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import plain, tidy
from auricle_training.data.tables import columns
from auricle_training.data.tables.files import records_table
from auricle_training.data.tables.table import Row, Table

KINDS = ("labels", "choices", "taxonomy")
MARKED = re.compile(rf"""\[?\s*\{{.*["']({"|".join(KINDS)}|start)["']\s*:""", re.DOTALL)
REGIONS = re.compile(r"""\[\s*\{(?=.*["']start["']).*["']labels["']""", re.DOTALL)
BOOKKEEPING = re.compile(r"id|annotationid|annotator|createdat|updatedat|leadtime|agreement")


@dataclass
class Answer:
    """What one annotator said of one file."""

    row: Row
    choices: list[str] = field(default_factory=list)
    regions: list[Selection] = field(default_factory=list)


def is_label_studio(table: Table) -> bool:
    label = table.label_column(columns.LABEL)
    places = range(len(table.header)) if label is None else [label]
    marked = (MARKED.match(row.cells[column]) for row in table.rows for column in places)
    return columns.is_label_studio(table.keys) or any(marked)


def json_table(path: Path, text: str) -> Table:
    """A JSON export, or any other list of objects, in the columns of the CSV export."""
    try:
        items = json.loads(text)
    except ValueError as error:
        raise BadData(f"{path} is not valid JSON ({error}). Export it again.") from None
    records = {}
    for number, item in enumerate(items if isinstance(items, list) else [items], 1):
        try:
            records[number] = _records(item) if isinstance(item.get("data"), dict) else [{**item}]
        except (TypeError, KeyError, AttributeError):
            raise BadData(
                f"{path}, item {number}: {json.dumps(item)[:60]} is neither a row nor a task of "
                "Label Studio. Export it again as JSON, JSON-MIN or CSV."
            ) from None
    return records_table(path, [(n, record) for n, found in records.items() for record in found])


def _records(task: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each annotation. Predictions are a model's guesses, and are not read."""
    done = [a for a in task.get("annotations") or () if not a.get("was_cancelled")]
    records = []
    for annotation in [a for a in done if a.get("ground_truth")] or done:
        values = defaultdict(list)
        for result in annotation["result"]:
            if any(kind in result.get("value", ()) for kind in KINDS):
                values[result.get("from_name") or "label"].append(result["value"])
        records.append({**task["data"], **values, "annotation_id": "done", "annotator": ""})
    return records or [{**task["data"], "annotation_id": "", "annotator": ""}]


def as_clip_table(table: Table, file: int) -> Table:
    label = _label_column(table, file)
    has_regions = any(_answer(table, row, label).regions for row in table.rows)
    annotation = table.column(["annotationid"])
    answers: defaultdict[str, list[Answer]] = defaultdict(list)
    for row in table.rows:
        if row.cells[label] or annotation is None or row.cells[annotation]:
            answer = _answer(table, row, label)
            answer.regions += _other_regions(table, row, label) if has_regions else []
            answers[row.cells[file]].append(answer)
    notes = [f"Took labels from the column {table.header[label]!r}."]
    if has_regions:
        rows = _region_rows(list(answers.values()), notes)
    else:
        rows = _choice_rows(table, list(answers.values()))
    if waiting := {r.cells[file] for r in table.rows} - {row.cells[file] for row in rows}:
        notes.append(
            f"Left out {count(len(waiting), 'task')} with no label: {some(sorted(waiting))}."
        )
    added = ["", "start", "end"] if has_regions else [""]
    known = [c for c, key in enumerate(table.keys) if c == label or BOOKKEEPING.fullmatch(key)]
    return replace(
        table,
        header=table.header + added,
        rows=rows,
        file=file,
        label=len(table.header),
        spent=(*table.spent, *known),
        notes=tuple(notes),
        is_rewritten=True,
    )


def _label_column(table: Table, file: int) -> int:
    if (named := table.label_column(columns.LABEL)) is not None:
        return named
    roles = (*columns.FILE, *columns.FOLD, *columns.SPLIT, *columns.GROUP)
    filled = [
        column
        for column, key in enumerate(table.keys)
        if column != file
        and key not in roles
        and not BOOKKEEPING.fullmatch(key)
        and any(row.cells[column] for row in table.rows)
    ]
    found = [c for c in filled if any(MARKED.match(r.cells[c]) for r in table.rows)] or filled
    if not found:
        raise BadData(f"{table} holds no labels. Annotate its tasks, and export it again.")
    if len(found) > 1:
        raise BadData(
            f"{table}: the labels could be in {some(repr(table.header[c]) for c in found)}. "
            f"Choose one, as with --label-column '{table.header[found[0]]}'."
        )
    return found[0]


def _answer(table: Table, row: Row, column: int) -> Answer:
    cell = tidy(row.cells[column])
    if not cell.startswith(("[", "{")):
        return Answer(row, [cell] if cell else [])
    answer = Answer(row)
    try:
        # After pandas, the JSON is in Python's quotes.
        parsed = ast.literal_eval(cell) if re.match(r"[\[{\s]+'", cell) else json.loads(cell)
        for value in parsed if isinstance(parsed, list) else [parsed]:
            if isinstance(value, str):
                answer.choices.append(value)
            elif "start" not in value:
                answer.choices += _names(value)
            else:
                start_s, end_s = (round(float(value[side]), 6) for side in ("start", "end"))
                if not 0 <= end_s < inf or not start_s <= end_s:
                    problem = f"has a region from {start_s:g} to {end_s:g} s. Correct the times."
                    raise table.bad_cell(row, column, problem)
                answer.regions.append(Selection(max(start_s, 0), end_s, _names(value)))
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, IndexError):
        problem = "is not Label Studio's choices or regions. Export the table again."
        raise table.bad_cell(row, column, problem) from None
    return answer


def _other_regions(table: Table, row: Row, label: int) -> list[Selection]:
    """A project may have several sets of labels. No set's regions are background."""
    others = (c for c, cell in enumerate(row.cells) if c != label and REGIONS.match(cell))
    regions = [region for column in others for region in _answer(table, row, column).regions]
    return regions if table.label is None else [replace(r, labels=()) for r in regions]


def _names(value: dict[str, Any]) -> tuple[str, ...]:
    found: Any = next((value[kind] for kind in KINDS if value.get(kind)), [])
    items = found if isinstance(found, list) else [found]
    # A taxonomy gives the path to each choice.
    return tuple(str(item[-1] if isinstance(item, list) else item) for item in items)


def _choice_rows(table: Table, files: list[list[Answer]]) -> list[Row]:
    rows = []
    for answers in files:
        given = [answer for answer in answers if answer.choices]
        for answer in given:
            first = given[0]
            if set(map(plain, answer.choices)) != set(map(plain, first.choices)):
                raise BadData(
                    f"{table.where(answer.row)}: one annotation says {some(answer.choices)}, and "
                    f"another of the same file says {some(first.choices)}. Keep one."
                )
            rows.append(_row(answer.row, answer.choices))
    return rows


def _region_rows(files: list[list[Answer]], notes: list[str]) -> list[Row]:
    recordings = [
        [region for answer in answers for region in answer.regions]
        + [Selection(0, inf, tuple(answer.choices)) for answer in answers if answer.choices]
        for answers in files
    ]
    notes += selection_notes(recordings)
    unnamed = unnamed_label(recordings)
    return [
        _row(answers[0].row, labels, f"{start_s:f}", "" if end_s == inf else f"{end_s:f}")
        for answers, selections in zip(files, recordings, strict=True)
        for (start_s, end_s), labels in cut_recording(selections, unnamed).items()
    ]


def _row(row: Row, labels: list[str], *times: str) -> Row:
    return Row(row.line, [*row.cells, json.dumps(labels, ensure_ascii=False), *times])

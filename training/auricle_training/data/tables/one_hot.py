"""Tables with a column for each label, as OpenSoundscape writes them."""

import json
import re
from dataclasses import replace

from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.messages import some
from auricle_training.data.spelling import plain, split_named
from auricle_training.data.tables import columns
from auricle_training.data.tables.table import Table

# Excel writes TRUE and FALSE in its own language.
YES = re.compile(r"1([.,]0+)?|true|wahr|vrai|verdadero|vero|waar|yes|y|x|[✓✔]")
NO = re.compile(r"0([.,]0+)?|false|falsch|faux|falso|onwaar|no|n|-")
# Headings that describe a row or a file, whatever their values.
NOT_A_SOUND = re.compile(
    r"|unnamed\d*|index|id|row|channels?|take|confidence|score|weight|quality|rating|count|notes?"
    r"|(is|manually)?(verified|checked|reviewed|valid|augmented|clipped|synthetic|stereo|mono)"
    r"|is(train|test|val)|keep|used?|include|exclude"
)


def label_columns(table: Table) -> list[int]:
    """Those that mostly say yes or no. One slip must not lose a label, so it is refused later."""
    roles = {*columns.FOLD, *columns.SPLIT, *columns.GROUP, *columns.DURATION}
    if has_times(table):  # otherwise `stop` is a keyword
        roles |= {*columns.START, *columns.END, *columns.OFFSET}
    splits = {key for key in table.keys if split_named(key)}
    if len(splits) > 1:  # alone, `train` is a sound
        roles |= splits
    return [
        column
        for column, key in enumerate(table.keys)
        if key not in roles
        and not NOT_A_SOUND.fullmatch(key)
        and column not in table.spent
        and _is_yes_or_no([row.cells[column] for row in table.rows])
    ]


def is_one_hot(table: Table, chosen: list[int]) -> bool:
    """Not if the labels may be words in another column, and these only describe them."""
    words = [
        key
        for column, key in enumerate(table.keys)
        if column not in (*chosen, *table.spent, table.file_column())
        and any(row.cells[column][:1].isalpha() for row in table.rows)
    ]
    if any(map(columns.PROBABLY_LABEL.search, words)):
        return False
    if len(chosen) != 1:
        return bool(chosen)
    lone = table.keys[chosen[0]]
    if columns.PROBABLY_LABEL.search(lone) or columns.POSSIBLY_LABEL.search(lone):
        return False  # yes and no are also keywords
    return has_times(table) or set(words) <= {*columns.SPLIT, *columns.GROUP, *columns.FOLD}


def has_times(table: Table) -> bool:
    return any(key in columns.START or key in columns.OFFSET for key in table.keys)


def join_label_columns(table: Table, chosen: list[int]) -> Table:
    """The same table with its labels in one column."""
    # Where nothing says no, an empty cell does. Beside zeros it may mean that nobody listened.
    says_no = any(NO.fullmatch(plain(row.cells[c])) for row in table.rows for c in chosen)
    cells = []
    for row in table.rows:
        labels = []
        for column in chosen:
            value = plain(row.cells[column])
            if YES.fullmatch(value):
                labels.append(table.header[column])
            elif not NO.fullmatch(value) and (value or says_no):
                problem = "says neither yes nor no. Write 1 if the sound is there, and 0 if not."
                raise table.bad_cell(row, column, problem)
        cells.append(json.dumps(labels or [BACKGROUND], ensure_ascii=False))
    names = some((repr(table.header[column]) for column in chosen), 10)
    note = f"Took a label from each of the columns {names}. A row with none is {BACKGROUND!r}."
    # Under no heading, a label's column cannot also be taken for a time or a split.
    header = ["" if column in chosen else name for column, name in enumerate(table.header)]
    joined = replace(table, header=header).with_column(cells)
    return replace(joined, label=len(header), notes=(*table.notes, note))


def _is_yes_or_no(cells: list[str]) -> bool:
    values = [plain(cell) for cell in cells if cell]
    yes = sum(bool(YES.fullmatch(value)) for value in values)
    no = sum(bool(NO.fullmatch(value)) for value in values)
    return yes + no == len(values) > 0 or (no > 0 and yes + no > len(values) / 2)

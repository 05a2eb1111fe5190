"""Users' text, made safe for a line of output or a spreadsheet's cell."""

import csv
import io
import re
from collections.abc import Iterable


def plain(text: object) -> str:
    """Spell out control characters, which could rewrite a terminal or forge a line."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(text))


def cell(value: object) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    text = "" if value is None else plain(value)
    formula = isinstance(value, str) and text.lstrip(' "').startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """Text is quoted, so that a spreadsheet which splits at semicolons starts no cell inside it."""
    text = io.StringIO()
    cells = ([x if isinstance(x, int | float) else cell(x) for x in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(cells)
    return text.getvalue()

"""Rows as a Markdown table."""

from collections.abc import Mapping, Sequence
from typing import Any

Table = Sequence[Mapping[str, Any]]


def print_table(rows: Table) -> None:
    columns = list({name: None for row in rows for name in row})
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for row in rows:
        cells = (row.get(name) for name in columns)
        texts = (f"{x:.4g}" if isinstance(x, float) else "" if x is None else str(x) for x in cells)
        print(f"| {' | '.join(texts)} |")

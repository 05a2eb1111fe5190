"""What the command prints. Labels and file names are users' text, so they are never markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from auricle.api.escaping import plain
from auricle_training.progress import Shown, warn

__all__ = ["Shown", "say", "say_json", "table", "warn"]

_out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(*cells: object) -> None:
    print("\t".join(map(plain, cells)), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(*header, box=None, pad_edge=False)
    for column in grid.columns:
        column.overflow = "fold"
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    _out.print(grid, soft_wrap=False)

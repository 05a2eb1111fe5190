"""What the command prints. Labels and file names are users' text, so they are never markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress as Bar
from rich.table import Table
from rich.text import Text

from auricle.api.escaping import plain
from auricle_training.progress import Progress

T = TypeVar("T")

_out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(*cells: object) -> None:
    print("\t".join(map(plain, cells)), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def warn(message: object) -> None:
    for line in str(message).split("\n"):
        _err.print(plain(line))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(*header, box=None, pad_edge=False)
    for column in grid.columns:
        column.overflow = "fold"
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    _out.print(grid, soft_wrap=False)


class Shown(Progress):
    """A bar with the time left on a terminal. In a log, a line about every half minute."""

    def say(self, message: str) -> None:
        warn(message)

    def track(self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        if _err.is_terminal:
            # Rich would send what is printed meanwhile to the terminal, even from a pipe.
            with Bar(console=_err, transient=True, redirect_stdout=_out.is_terminal) as bar:
                yield from bar.track(items, total, description=title)
            return
        start = told = _err.get_time()
        for done, item in enumerate(items, start=1):
            yield item
            if (now := _err.get_time()) - told > 30 or (done == 10 and now - start > 3):
                minutes, told = (now - start) / done * (total - done) / 60, now
                warn(f"{title}: {done} of {total}, {minutes:.1f} minutes left")

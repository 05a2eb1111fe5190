"""How a run speaks to its user. Labels and file names are users' text, so never markup."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bar
from rich.progress import TimeElapsedColumn

from auricle.api.escaping import plain

_FIRST_LINE_S, _LINE_S = 5, 30

# In a notebook too it writes plain lines, which rich would otherwise set each in a box of HTML.
_err = Console(
    markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True, force_jupyter=False
)


def warn(message: object) -> None:
    for line in str(message).split("\n"):
        _err.print(plain(line))


class Progress:
    """This one stays silent."""

    def say(self, message: str) -> None:
        """One line of plain text."""

    def track[T](self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        """Pass the items through, showing how many are left."""
        return items


class Shown(Progress):
    """A bar with the time left on a terminal. In a log, a line about every half minute."""

    def say(self, message: str) -> None:
        warn(message)

    def track[T](self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        with self.meter(title, total) as show:
            for done, item in enumerate(items, start=1):
                yield item
                show(done)

    @contextmanager
    def meter(self, title: str, total: int) -> Iterator[Callable[[float], None]]:
        """Gives a function that takes how many are done, which need not be a whole number."""
        if _err.is_terminal:
            columns = *Bar.get_default_columns(), TimeElapsedColumn()
            # Rich would send what is printed meanwhile to the terminal, even from a pipe.
            with Bar(
                *columns, console=_err, transient=True, redirect_stdout=sys.stdout.isatty()
            ) as bar:
                task = bar.add_task(title, total=total)
                yield lambda done: bar.update(task, completed=done)
            return
        start = _err.get_time()
        due = start + _FIRST_LINE_S
        first: tuple[float, float] | None = None  # the first line's time, and how many were done

        def show(done: float) -> None:
            nonlocal due, first
            if (now := _err.get_time()) < due or done >= total:
                return
            # Until the first line a model may be loading, so that time says nothing of the pace.
            due, first = now + _LINE_S, first or (now, done)
            if done > first[1]:
                left_s = (now - first[0]) / (done - first[1]) * (total - done)
                time = f"{left_s / 60:.1f} minutes left"
            else:
                time = f"after {(now - start) / 60:.1f} minutes"
            warn(f"{title}: {round(done, 2):g} of {total}, {time}")

        yield show

"""The table of decisions. The file is the only truth: it is read again whenever it has changed.

A row is a stretch of a file and its label, so `auricle train` learns just what was reviewed. The
lines that are already there are copied as text, whatever they hold.
"""

import csv
import fcntl
import io
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auricle.atomic import drafted
from auricle.errors import BadData, Conflict
from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.tables.files import text_rows
from auricle_workbench.review.table.cells import new_row
from auricle_workbench.review.table.read import Contents, is_header, read_contents
from auricle_workbench.spans import Decision, Span

_SAME_S = 0.011  # times are written to a hundredth of a second


class LabelTable:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path))
        if self.path.suffix.lower() not in (".csv", ".tsv"):
            raise BadData(f"{path} cannot take decisions. Give --labels a .csv file.")
        if not self.path.parent.is_dir():
            raise BadData(f"The folder of {path} does not exist. Make it, or change --labels.")
        self._last: tuple[bytes, Contents] | None = None

    def read(self) -> Contents:
        """The same object for as long as the file is the same."""
        data = self.path.read_bytes() if self.path.exists() else b""
        last = self._last
        if last is None or last[0] != data:
            last = self._last = data, read_contents(self.path, self.path)
        return last[1]

    def add(self, decision: Decision) -> Decision:
        """Gives it as the disk now has it. The same answer twice is one decision."""
        with self._locked():
            old = self.read()
            earlier = [x.decision for x in old.entries if _same_question(x.decision, decision)]
            for same in earlier:
                if same.label == decision.label:
                    return same
            if earlier:
                label = earlier[0].label or BACKGROUND
                raise Conflict(f"That hit is already labelled {label!r}, perhaps in another tab.")
            return self._write(self._with_row(old, decision), decision).entries[-1].decision

    def remove(self, decision: Decision) -> None:
        """Takes back a review's decision, if it is still there. The user's own rows stay."""
        with self._locked():
            old = self.read()
            for entry in old.entries:
                if entry.reviewed and entry.decision == decision:
                    records = self._records(old)
                    del records[entry.line]
                    self._write("".join(records.values()))
                    return

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Against other threads and reviews. The file itself is replaced, so it cannot be held."""
        folder = os.open(self.path.resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _write(self, text: str, added: Decision | None = None) -> Contents:
        # Excel reads UTF-8 only after a byte-order mark.
        data, target = text.encode("ascii" if text.isascii() else "utf-8-sig"), self.path.resolve()
        with drafted(target) as draft:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            new = read_contents(draft, self.path)
            if added and not any(_same_span(x.decision.span, added.span) for x in new.entries[-1:]):
                raise BadData(f"{self.path} has no place for this decision. Use another --labels.")
        self._last = data, new
        return new

    def _records(self, contents: Contents) -> dict[int, str]:
        """The text of each row, title and comment, by its first line."""
        lines = io.StringIO(contents.text, newline="").readlines()
        firsts = [row.line for row in text_rows(self.path, contents.text, contents.delimiter)]
        ends = [*firsts[1:], len(lines) + 1]
        return {a: "".join(lines[a - 1 : b - 1]) for a, b in zip(firsts, ends, strict=True)}

    def _with_row(self, old: Contents, decision: Decision) -> str:
        newline = "\r\n" if "\r\n" in old.text else "\n"

        def line(cells: list[object], quoting: int) -> str:
            text = io.StringIO()
            options = {"delimiter": old.delimiter, "quoting": quoting, "lineterminator": newline}
            csv.writer(text, **options).writerow(cells)  # type: ignore[arg-type]
            return text.getvalue()

        header = list(old.table.header)
        cells = new_row(old.table, header, decision, old.delimiter)
        records = self._records(old)
        if header != old.table.header:
            rows = text_rows(self.path, old.text, old.delimiter)
            first = next(row.line for row in rows if is_header(row.cells))
            records[first] = line([*header], csv.QUOTE_MINIMAL)
        text = "".join(records.values())
        # Text is quoted, so that a spreadsheet which splits elsewhere starts no cell inside it.
        row = line([cells.get(column, "") for column in range(len(header))], csv.QUOTE_NONNUMERIC)
        return text + ("" if text.endswith(("\n", "\r")) else newline) + row


def _same_span(one: Span, other: Span) -> bool:
    edges = (one.start_s, other.start_s), (one.end_s, other.end_s)
    return one.file == other.file and all(math.isclose(*x, abs_tol=_SAME_S) for x in edges)


def _same_question(one: Decision, other: Decision) -> bool:
    """A fair sample may fall on what was taught, and a no to one label may be a yes to another."""
    samples = {x.asked if x.stratum else None for x in (one, other)}
    settles = one.asked == other.asked or bool(one.label and other.label)
    return len(samples) == 1 and settles and _same_span(one.span, other.span)

"""Each file's result as text, CSV or a JSON line, and going on from those of an earlier run."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from auricle.api.escaping import cell, csv_lines, plain
from auricle.api.replies import Classification, Detection, Problem
from auricle.atomic import drafted
from auricle.errors import BadRequest

Answer = Classification | Detection | Problem


@dataclass(frozen=True)
class Columns:
    key: str  # a field of the JSON that tells this kind of result from the other
    columns: tuple[str, ...]
    parts: Callable[[Any], list[Any]]  # each has the columns as attributes, and makes a row


LABELS = Columns("predictions", ("label", "score", "status"), lambda reply: [reply])
EVENTS = Columns("events", ("start_s", "end_s", "label", "score", "status"), lambda r: r.events)


class _Line(NamedTuple):
    file: str
    task: str
    failed: bool
    text: str


class Results:
    def __init__(
        self, shown: Columns, task: str, out: Path | None, as_json: bool, as_csv: bool, resume: bool
    ) -> None:
        suffix = out.suffix.lower() if out else ""
        self._shown, self._task, self._out = shown, task, out
        self._json = as_json or (not as_csv and suffix in (".jsonl", ".ndjson"))
        self._csv = as_csv or (not as_json and suffix == ".csv")
        if as_json and as_csv:
            raise BadRequest("Choose one of --json and --csv.")
        if out and not (self._json or self._csv):
            raise BadRequest("Name --out with .csv or .jsonl, or add --csv or --json.")
        if resume and not out:
            raise BadRequest("--resume needs the --out file of the earlier run.")
        self._columns = ("file", "task", "version", *shown.columns, "error")
        # Excel reads a CSV as UTF-8 only if it starts with the byte order mark.
        self._header = ("\ufeff" * bool(out) + csv_lines([self._columns])) * self._csv
        exists = out is not None and _holds_more(out, self._header.encode())
        if exists and not resume:
            raise BadRequest(f"{out} exists. Add --resume to continue it, or delete it.")
        self._earlier = self._read(out) if out and exists else []
        # A kill may have cut the last file's rows short, so it is done again, as bad files are.
        last = self._earlier[-1].file if self._earlier and self._csv else None
        self._done = {line.file for line in self._earlier if not line.failed} - {last}
        self._redone: set[str] = set()

    def has(self, path: Path) -> bool:
        if (name := cell(str(path)) if self._csv else str(path)) not in self._done:
            self._redone.add(name)
        return name in self._done

    @contextmanager
    def writer(self) -> Iterator[Callable[[Path, Answer], None]]:
        if not self._out:
            print(self._header, end="")
            yield lambda path, answer: print(self._format(path, answer), end="", flush=True)
            return
        if kept := "".join(line.text for line in self._earlier if line.file not in self._redone):
            with drafted(self._out.resolve()) as draft:
                draft.write_text(self._header + kept, "utf-8", newline="")
        with self._out.open("a" if kept else "w", encoding="utf-8", newline="") as file:
            file.write("" if kept else self._header)
            yield lambda path, answer: print(
                self._format(path, answer), end="", file=file, flush=True
            )

    def _format(self, path: Path, answer: Answer) -> str:
        columns, start = self._shown.columns, {"file": str(path), "task": self._task}
        failed = isinstance(answer, Problem)
        if self._json:
            return (
                json.dumps(start | ({"error": dict(answer)} if failed else answer.model_dump()))
                + "\n"
            )
        parts = [] if failed else self._shown.parts(answer)
        rows = [[getattr(part, name) for name in columns] for part in parts]
        if not self._csv:
            return "".join("\t".join(map(_shown, [path, *row])) + "\n" for row in rows)
        version, error = getattr(answer, "version", None), getattr(answer, "message", None)
        rounded = [[round(x, 4) if isinstance(x, float) else x for x in row] for row in rows]
        # A file with no events has a row too, so that it counts as done.
        return csv_lines(
            [*start.values(), version, *row, error] for row in rounded or [[None] * len(columns)]
        )

    def _read(self, out: Path) -> list[_Line]:
        """Whole lines alone: a kill can leave part of one."""
        data = out.read_bytes()
        try:
            texts = [
                f"{x}\n" for x in data[: data.rfind(b"\n") + 1].decode("utf-8-sig").split("\n")
            ]
            if self._csv and tuple(next(csv.reader([texts.pop(0)]))) != self._columns:
                raise ValueError
            lines = [self._parse(text) for text in texts if text.strip()]
            if not lines and not self._csv and not data.startswith(b'{"file"'):
                raise ValueError
        except ValueError, LookupError, TypeError, csv.Error:
            raise BadRequest(
                f"{out} is not as this command wrote it, so it cannot resume. Choose another --out."
            ) from None
        if other := next((line.task for line in lines if line.task != self._task), None):
            raise BadRequest(f"{out} holds results of the task {other!r}. Choose another --out.")
        return lines

    def _parse(self, text: str) -> _Line:
        if self._csv:
            row = dict(zip(self._columns, next(csv.reader([text])), strict=True))
        elif not {"error", self._shown.key} & set(row := json.loads(text)):
            raise ValueError
        return _Line(row["file"], row["task"], bool(row.get("error")), text)


def _holds_more(out: Path, header: bytes) -> bool:
    """A run that failed at once, as with a mistyped task, leaves the header alone."""
    if not out.is_file():
        return False
    with out.open("rb") as file:
        return file.read(len(header) + 1) not in (b"", header)


def _shown(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else plain(value)

"""A pandas DataFrame as a table, so that it is read as the same table in a file would be."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from auricle.api.inputs.arrays import as_wav, is_array
from auricle.errors import AuricleError, BadData
from auricle_training.data.tables import columns
from auricle_training.data.tables.files import as_cell
from auricle_training.data.tables.label_cells import is_blank
from auricle_training.data.tables.table import Row, Table

_SAMPLES = "array", "samples", "waveform", "signal"
_RATES = "samplerate", "samplingrate", "sr"
_NAMES_FILES = {*columns.FILE, "beginpath", "beginfile"}
_TIMES = {*columns.START, *columns.OFFSET}
_MOST_NUMBERS = 32  # more are features and not labels, and would be slow to write out
_MOST_BYTES = 256  # likewise


@dataclass(frozen=True)
class FrameTable(Table):
    """No file is at its path, which only says where the rows' paths start."""

    def __str__(self) -> str:
        return "the DataFrame"

    def where(self, row: Row) -> str:
        return _where(row.line)


class FrameReader:
    """Writes the audio that the frame itself holds into `scratch`."""

    def __init__(self, frame: pandas.DataFrame, scratch: Path, sample_rate: int | None) -> None:
        self.used_rate = False  # whether an array had no rate but `sample_rate`
        self._frame, self._scratch, self._rate = _with_index(frame), scratch, sample_rate
        # The rows of a recording share its array, or else each has a copy, as after Parquet.
        self._by_identity: dict[tuple[int, Any], str] = {}
        self._by_content: dict[tuple[Any, bytes], str] = {}

    def table(self, root: Path) -> Table:
        if not root.is_dir():
            raise BadData(f"root names {root}, which is not a folder.")
        header = [as_cell(name) for name in self._frame.columns]
        keys = list(map(columns.key, header))
        values = [_values(column) for _, column in self._frame.items()]
        # Audio in the frame wins over a column of names, which may only say where it came from.
        audio = next((i for i, x in enumerate(keys) if _is_audio_column(x, values[i])), None)
        rate = next((i for i, key in enumerate(keys) if key in _RATES), None)
        origin = None if audio is None else _origin(keys, values)
        if audio is not None:
            rows_at = range(len(self._frame))
            rates = [None] * len(rows_at) if rate is None else values[rate]
            # Whole clips that merely sound the same stay apart, as their files would.
            unnamed = [None] * len(rows_at) if _TIMES.intersection(keys) else rows_at
            sources = unnamed if origin is None else values[origin]
            values[audio] = list(map(self._file, rows_at, values[audio], rates, sources))
            header[audio] = header[audio] if keys[audio] in columns.FILE else "audio"
        elif (columns.is_raven(keys) or columns.is_birdnet(keys)) and not {*keys} & _NAMES_FILES:
            raise BadData(
                "The DataFrame does not say which recording its rows are in. Add a column `file`."
            )
        cells = [
            [os.path.expanduser(_cell(x)) if key in columns.FILE else _cell(x) for x in column]
            for key, column in zip(keys, values, strict=True)
        ]
        rows = [Row(n, list(row)) for n, row in enumerate(zip(*cells, strict=True)) if any(row)]
        spent = () if audio is None or rate is None else (rate,)
        path = Path(os.path.abspath(root)) / "<DataFrame>"
        held = audio is not None and bool(self._by_content)
        return FrameTable(
            path, header, rows, file=audio, spent=spent, holds_audio=held, origin=origin
        )

    def _file(self, position: int, audio: Any, rate: Any, source: Any) -> Any:
        """Equal audio from one `source` is one file."""
        if isinstance(audio, Mapping):  # as Hugging Face's `datasets` gives it
            rate = audio.get("sampling_rate", rate)
            held = (audio[x] for x in ("array", "bytes", "path") if audio.get(x) is not None)
            audio = next(held, None)
        if not _is_audio(audio):
            return audio
        if rate is None and not isinstance(audio, bytes):
            rate, self.used_rate = self._rate, True
        if (key := (id(audio), rate)) not in self._by_identity:
            try:
                samples = np.array(audio) if isinstance(audio, list) else audio
                data = audio if isinstance(audio, bytes) else as_wav(samples, rate)
            except AuricleError as error:
                raise BadData(f"{_where(position)}: {error}") from None
            if (content := (source, hashlib.sha256(data).digest())) not in self._by_content:
                (path := self._scratch / f"row-{position}").write_bytes(data)
                self._by_content[content] = str(path)
            self._by_identity[key] = self._by_content[content]
        return self._by_identity[key]


def _where(position: int) -> str:
    return f"the DataFrame, .iloc[{position}]"


def _with_index(frame: pandas.DataFrame) -> pandas.DataFrame:
    """An index with a name is a column. So is one of paths, where no column has the files."""
    if named := [x for x in frame.index.names if x is not None and x not in frame.columns]:
        return frame.reset_index(named)
    has_files = any(columns.key(str(name)) in (*columns.FILE, *_SAMPLES) for name in frame.columns)
    if has_files or not all(isinstance(name, str | os.PathLike) for name in frame.index):
        return frame
    return frame.reset_index(names="file")


def _values(column: pandas.Series) -> list[Any]:
    """With None for each of the ways to say that a value is missing."""
    return [None if absent else x for x, absent in zip(column.tolist(), column.isna(), strict=True)]


def _origin(keys: list[str], values: list[list[Any]]) -> int | None:
    """A column with a file's name in every row."""
    named = (i for name in columns.FILE for i, key in enumerate(keys) if key == name)
    return next((i for i in named if all(map(_is_name, values[i]))), None)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and not is_blank(str(value))


def _is_audio_column(key: str, values: list[Any]) -> bool:
    held = (isinstance(value, Mapping) or _is_audio(value) for value in values)
    return key in (*columns.FILE, *_SAMPLES) and any(held)


def _is_audio(value: Any) -> bool:
    return isinstance(value, bytes | list) or (is_array(value) and np.ndim(value) > 0)


def _cell(value: Any) -> str:
    if isinstance(value, bytes) and len(value) > _MOST_BYTES:
        return "bytes"
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, np.ndarray | list | tuple | set | frozenset):
        items = np.ravel(value) if isinstance(value, np.ndarray) else value
        if len(items) > _MOST_NUMBERS and isinstance(next(iter(items)), Real):
            return "numbers"
        return as_cell([x if isinstance(x, dict) else as_cell(x) for x in items])
    return as_cell(value)

"""Sorts out which of a data set's files hold its labels."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from auricle.audio.files import is_audio
from auricle.errors import BadData
from auricle_training.data.annotations import label_studio
from auricle_training.data.annotations.audacity import is_audacity
from auricle_training.data.messages import some
from auricle_training.data.tables import columns, one_hot
from auricle_training.data.tables.file_pattern import apply_pattern, fields
from auricle_training.data.tables.files import SUFFIXES, find_delimiter, open_tables
from auricle_training.data.tables.table import Table
from auricle_training.data.text import read_text

PUBLISHED = ("meta/esc50.csv", "metadata/UrbanSound8K.csv")
BIRDNET_SETTINGS = "BirdNET_analysis_params.csv"
JSON_ROWS = re.compile(r"\s*\[\s*\{")
LABEL_STUDIO_KEYS = re.compile(r'"(choices|labels)"\s*:')
EXPORT_KEYS = re.compile(r'"(from_name|annotation_id|was_cancelled)"\s*:')


@dataclass
class Sources:
    label_column: str | None = None
    file_pattern: str | None = None
    tables: list[Table] = field(default_factory=list)
    raven: list[Table] = field(default_factory=list)
    birdnet: list[Table] = field(default_factory=list)
    audacity: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)  # perhaps a label track with no labels
    unlabelled: list[Table] = field(default_factory=list)  # they name files, and no labels
    headless: list[Path] = field(default_factory=list)  # those too, and tables with no header
    one_hot: dict[Path, list[str]] = field(default_factory=dict)  # the labels of such tables

    @property
    def annotated(self) -> bool:
        return bool(self.raven or self.birdnet or self.audacity)

    def add(self, path: Path) -> None:
        if path.suffix.lower() == ".json":
            if not self.add_table(label_studio.json_table(path, read_text(path))):
                self.headless.append(path)
            return
        is_table = path.suffix.lower() in SUFFIXES
        if not is_table:
            text = read_text(path)
            if not find_delimiter(text, self._is_header) and is_audacity(text):
                self.audacity.append(path)
                return
            if not text.strip():
                self.empty.append(path)
                return
        tables = open_tables(path, self._is_header)
        # A line of a read-me may begin "Audio, ...", but it has no tabs.
        if not tables and (is_table or find_delimiter(text, self._names_files) == "\t"):
            tables = open_tables(path, self._names_files)
        added = [self.add_table(table) for table in tables]
        if not any(added) and (is_table or tables):
            self.headless.append(path)

    def _is_header(self, cells: list[str]) -> bool:
        keys = [columns.key(cell) for cell in cells]
        if columns.is_raven(keys) or columns.is_birdnet(keys) or columns.is_label_studio(keys):
            return True
        labels = [columns.key(self.label_column)] if self.label_column else columns.LABEL
        return self._names_files(cells) and any(key in labels for key in keys)

    def _names_files(self, cells: list[str]) -> bool:
        keys = [columns.key(cell) for cell in cells if cell.strip()]
        if self.file_pattern:
            return all(columns.key(name) in keys for name in fields(self.file_pattern))
        return len(keys) > 1 and any(key in columns.FILE for key in keys)

    def add_table(self, table: Table) -> bool:
        """False if it does not give both files and labels."""
        if self.file_pattern:
            if not self._names_files(table.header):
                return False
            table = apply_pattern(table, self.file_pattern)
        if self.label_column:
            table = replace(table, label=table.column([columns.key(self.label_column)]))
            is_raven = columns.is_raven(table.keys)
            if table.label is None and not is_raven:
                return False
            if table.label is None and table.rows:  # passing it over would lose its recording
                raise BadData(
                    f"{table} has no column {self.label_column!r} for --label-column. "
                    f"Its columns are {some(filter(None, table.header), 20)}."
                )
        if columns.is_raven(table.keys):
            self.raven.append(table)
        elif columns.is_birdnet(table.keys):
            self.birdnet.append(table)
        elif clips := self._as_clip_table(table):
            self.tables.append(clips)
        else:
            return False
        return True

    def _as_clip_table(self, table: Table) -> Table | None:
        if label_studio.is_label_studio(table):
            file = table.file_column()
            file = _audio_column(table) if file is None else file
            return None if file is None else label_studio.as_clip_table(table, file)
        if table.file is None and table.column(columns.FILE) is None:
            return None
        has_label = any(key in columns.LABEL for key in table.keys)
        if table.label is None and has_label:
            return table
        chosen = one_hot.label_columns(table)
        if table.label is not None:
            if has_label or table.label not in chosen or len(chosen) == 1:
                return table
            chosen = [table.label]  # one label of many
        elif not one_hot.is_one_hot(table, chosen):
            self.unlabelled.append(table)
            return None
        self.one_hot[table.path] = [table.header[column] for column in chosen]
        return one_hot.join_label_columns(table, chosen)


def find_sources(root: Path, files: list[Path], into: Sources) -> None:
    # A published data set comes with other tables, such as ESC-50's human accuracy.
    published = [root / name for name in PUBLISHED if (root / name).is_file()]
    for file in published or files:
        is_lock = file.name.startswith("~$")  # Excel keeps one beside an open workbook
        is_table = file.suffix.lower() in (*SUFFIXES, ".txt") and file.name != BIRDNET_SETTINGS
        if is_table and not is_lock:
            into.add(file)
    # Beside a table with labels, one of yes and no is about something else.
    if into.annotated or any(table.path not in into.one_hot for table in into.tables):
        into.tables = [table for table in into.tables if table.path not in into.one_hot]
        into.headless += into.one_hot
        into.one_hot = {}
    if not into.tables and not into.annotated:
        _add_json(files, into)
    if into.label_column is None:
        _require_clear_one_hot(root, files, into)


def _add_json(files: list[Path], into: Sources) -> None:
    """Most JSON beside audio is a recorder's log or a tool's settings, and is passed over."""
    is_asked = bool(into.label_column or into.file_pattern)
    headless = list(into.headless)
    may_be_plain = is_asked or not _has_folders(files)
    for file in files:
        text = read_text(file) if file.suffix.lower() == ".json" else ""
        is_export = EXPORT_KEYS.search(text)  # even if it was damaged
        is_rows = JSON_ROWS.match(text) and (may_be_plain or LABEL_STUDIO_KEYS.search(text))
        if is_export or is_rows:
            into.add(file)
    if not is_asked:
        into.headless = headless


def _has_folders(files: list[Path]) -> bool:
    return len({file.parent for file in files if is_audio(file)}) > 1


def _require_clear_one_hot(root: Path, files: list[Path], sources: Sources) -> None:
    for table in sources.tables:
        labels = sources.one_hot.get(table.path, [])
        is_lone = len(labels) == 1 and len(sources.tables) == 1
        if is_lone and not one_hot.has_times(table) and _has_folders(files):
            raise BadData(
                f"{root}: the labels could be the folders' names, or the column {labels[0]!r} of "
                f"{table.path.name}. For the column, give the table's path in place of the "
                "folder's. For the folders, move the table out."
            )


def _audio_column(table: Table) -> int | None:
    """Label Studio heads the files' column with whatever the project calls them."""
    for column in range(len(table.header)):
        if table.rows and all(is_audio(Path(row.cells[column])) for row in table.rows):
            return column
    return None

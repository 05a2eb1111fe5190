"""Sorts out which of a data set's files hold its labels."""

from dataclasses import dataclass, field
from pathlib import Path

from auricle_training.data.layouts.audacity import is_audacity
from auricle_training.data.tables.columns import is_raven
from auricle_training.data.tables.files import SUFFIXES, find_delimiter, open_tables
from auricle_training.data.tables.table import Table
from auricle_training.data.text import glance

PUBLISHED = ("meta/esc50.csv", "metadata/UrbanSound8K.csv")


@dataclass
class Sources:
    tables: list[Table] = field(default_factory=list)
    raven: list[Table] = field(default_factory=list)
    audacity: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)  # perhaps a label track with no labels
    headless: list[Path] = field(default_factory=list)  # tables with no usable header

    def add(self, path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            text = glance(path)
            if not find_delimiter(text):
                if is_audacity(text):
                    self.audacity.append(path)
                elif not text.strip():
                    self.empty.append(path)
                return
        tables = open_tables(path)
        if not tables:
            self.headless.append(path)
        for table in tables:
            (self.raven if is_raven(table.keys) else self.tables).append(table)


def find_sources(root: Path, files: list[Path]) -> Sources:
    sources = Sources()
    # A published data set comes with other tables, such as ESC-50's human accuracy.
    published = [root / name for name in PUBLISHED if (root / name).is_file()]
    for file in published or files:
        is_lock = file.name.startswith("~$")  # Excel keeps one beside an open workbook
        if file.suffix.lower() in (*SUFFIXES, ".txt") and not is_lock:
            sources.add(file)
    return sources

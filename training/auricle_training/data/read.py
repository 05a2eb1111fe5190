"""Recognises how a data set is laid out, and reads it."""

import os
from dataclasses import replace
from pathlib import Path

from auricle.audio.files import is_audio, visible_files
from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.groups import group_by_pattern
from auricle_training.data.layouts.audacity import read_audacity
from auricle_training.data.layouts.ave import ANNOTATIONS, is_ave, read_ave
from auricle_training.data.layouts.clip_tables import read_clip_tables
from auricle_training.data.layouts.folders import read_folders
from auricle_training.data.layouts.raven import read_raven
from auricle_training.data.layouts.recordings import Annotations, cut_recordings
from auricle_training.data.layouts.speech_commands import is_speech_commands, read_speech_commands
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count, left_out, some
from auricle_training.data.sources import Sources, find_sources
from auricle_training.data.spelling import plain, unify_labels
from auricle_training.data.tables.columns import key
from auricle_training.data.tables.files import no_header


def read_data(
    path: Path,
    group_by: str | None = None,
    *,
    label_from: str | None = None,
    label_column: str | None = None,
    file_pattern: str | None = None,
) -> DataSet:
    """The clips of a folder or a table, in order of path and time. Decodes no audio.

    `group_by` is a table's column, or else a regular expression to search for in each clip's path.
    """
    path = Path(os.path.abspath(path))
    if not path.exists():
        raise BadData(f"{path} does not exist. Give a folder of clips, or a table that lists them.")
    try:
        data = unify_labels(_read(path, group_by))
    except OSError as error:
        raise BadData(f"Cannot read {error.filename or path}: {error.strerror or error}.") from None
    if not data.clips:
        raise BadData(f"{path} lists no clips. Add a line for each one.")
    clips = sorted(data.clips, key=lambda c: (c.path.parts, c.start_s, c.end_s or 0, c.labels))
    return replace(data, clips=tuple(clips), notes=(*data.notes, *_note_several_labels(clips)))


def _note_several_labels(clips: list[Clip]) -> list[str]:
    """One row repeated by mistake is enough to make a task multi-label."""
    several = [f"{c.path.name} ({'; '.join(c.labels)})" for c in clips if len(c.labels) > 1]
    note = f"Found several labels on {count(len(several), 'clip')}: {some(several, 3)}."
    return [note] if several else []


def _read(path: Path, group_by: str | None) -> DataSet:
    sources = Sources()
    column = None
    if path.is_dir():
        root, files = path, list(visible_files(path))
        locator = Locator(root, files)
    else:
        # Tables are often kept in a folder beside the audio's.
        root = path.parents[1] if path.parent.name in ("meta", "metadata") else path.parent
        locator, files = Locator(root, visible_files(root)), []
    if is_ave(path) or is_ave(path / ANNOTATIONS):
        data = _note_unlisted(read_ave(locator), root, files)
    elif is_speech_commands(path):
        data = read_speech_commands(root, files)
    else:
        sources = find_sources(root, files) if path.is_dir() else _one_source(path)
        column = _column_named(group_by, sources)
        if sources.tables:
            data = _note_unlisted(read_clip_tables(sources.tables, locator, column), root, files)
        elif sources.raven or sources.audacity:
            data = _note_unlisted(_read_annotated(sources, locator, column), root, files)
        else:
            data = _read_unlisted(root, files, sources)
    if group_by is None or column:
        return data
    headings = [name for table in (sources.tables or sources.raven)[:1] for name in table.header]
    return group_by_pattern(data, root, group_by, headings)


def _one_source(path: Path) -> Sources:
    if is_audio(path):
        raise BadData(f"{path} is one audio file. Give its folder, or a table that lists clips.")
    sources = Sources()
    sources.add(path)
    if not (sources.tables or sources.raven or sources.audacity):
        raise BadData(no_header(path))
    return sources


def _column_named(group_by: str | None, sources: Sources) -> str | None:
    tables = sources.tables or sources.raven
    if group_by and tables and all(plain(group_by) in map(plain, t.header) for t in tables):
        return key(group_by)
    return None


def _read_annotated(sources: Sources, locator: Locator, column: str | None) -> DataSet:
    annotations = Annotations()
    for table in sources.raven:
        read_raven(table, locator, column, annotations)
    locator.require_all_found()
    empty = [path for path in sources.empty if locator.search(path.stem, path.parent)]
    for path in sources.audacity + empty:
        read_audacity(path, locator, annotations)
    annotations.notes += left_out(sources.headless, locator.root, "no usable header")
    kinds = {"Raven selection tables": sources.raven, "Audacity label files": sources.audacity}
    return cut_recordings(annotations, locator.root, " and ".join(k for k in kinds if kinds[k]))


def _read_unlisted(root: Path, files: list[Path], sources: Sources) -> DataSet:
    data = read_folders(root, files)
    if not sources.headless:
        return data
    problem = no_header(sources.headless[0])
    if len({clip.labels for clip in data.clips}) < 2:  # so the labels were meant to be in the table
        raise BadData(f"{problem} If it holds no labels, move it out of the folder.")
    return replace(data, notes=(*data.notes, f"Took labels from the folders' names. {problem}"))


def _note_unlisted(data: DataSet, root: Path, files: list[Path]) -> DataSet:
    listed = {clip.path for clip in data.clips}
    if not files:  # only a table was given, so look no further than beside its clips
        folders = sorted(f for f in {path.parent for path in listed} if f.is_relative_to(root))
        files = [f for folder in folders for f in sorted(folder.iterdir()) if f.name[0] != "."]
    unlisted = [file for file in files if is_audio(file) and file not in listed]
    return replace(data, notes=(*data.notes, *left_out(unlisted, root, "audio with no labels")))

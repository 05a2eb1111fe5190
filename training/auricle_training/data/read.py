"""Recognises how a data set is laid out, and reads it."""

import os
from dataclasses import replace
from pathlib import Path

from auricle.audio.files import is_audio, visible_files
from auricle.errors import BadData
from auricle_training.data.annotations.audacity import read_audacity
from auricle_training.data.annotations.birdnet import read_birdnet
from auricle_training.data.annotations.raven import read_raven
from auricle_training.data.annotations.recordings import Annotations, cut_recordings
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.groups import group_by_pattern
from auricle_training.data.labels.background import keep_events_out_of_background, rename_nocall
from auricle_training.data.labels.paths import label_by_pattern, relative_name, suggest_label_from
from auricle_training.data.layouts.ave import ANNOTATIONS, is_ave, read_ave
from auricle_training.data.layouts.clip_tables import read_clip_tables
from auricle_training.data.layouts.folders import read_folders, read_unsorted
from auricle_training.data.layouts.speech_commands import is_speech_commands, read_speech_commands
from auricle_training.data.layouts.unknown_tables import explain
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count, left_out, some
from auricle_training.data.sources import Sources, find_sources
from auricle_training.data.spelling import plain, unify_labels
from auricle_training.data.tables.columns import key
from auricle_training.data.tables.table import Table


def read_data(
    source: Path | Table,
    group_by: str | None = None,
    *,
    label_from: str | None = None,
    label_column: str | None = None,
    file_pattern: str | None = None,
) -> DataSet:
    """The clips of a folder or a table, in order of path and time. Decodes no audio.

    `group_by` is a table's column, or else a regular expression to search for in each clip's path.
    `label_from` is such an expression too. `file_pattern` makes a file's path out of a row, as
    `songs/xc{file_id}.ogg` does.
    """
    if isinstance(source, Path) and not (source := Path(os.path.abspath(source))).exists():
        raise BadData(
            f"{source} does not exist. Give a folder of clips, or a table that lists them."
        )
    if label_from is not None and label_column is not None:
        raise BadData("--label-from and --label-column both give the labels. Leave one out.")
    try:
        data = _read(source, Sources(label_column, file_pattern), group_by, label_from)
    except OSError as error:
        raise BadData(
            f"Cannot read {error.filename or source}: {error.strerror or error}."
        ) from None
    if not data.clips:
        raise BadData(f"{source} lists no clips. Add a line for each one.")
    data = keep_events_out_of_background(unify_labels(rename_nocall(data)))
    clips = sorted(data.clips, key=lambda c: (c.path.parts, c.start_s, c.end_s or 0, c.labels))
    return replace(data, clips=tuple(clips), notes=(*data.notes, *_note_several_labels(clips)))


def _note_several_labels(clips: list[Clip]) -> list[str]:
    """One row repeated by mistake is enough to make a task multi-label."""
    several = [f"{c.path.name} ({'; '.join(c.labels)})" for c in clips if len(c.labels) > 1]
    note = f"Found several labels on {count(len(several), 'clip')}: {some(several, 3)}."
    return [note] if several else []


def _read(
    source: Path | Table, sources: Sources, group_by: str | None, label_from: str | None
) -> DataSet:
    column, path = None, source.path if isinstance(source, Table) else source
    if path.is_dir():
        root, files = path, list(visible_files(path))
        locator = Locator(root, files)
    else:
        # Tables are often kept in a folder beside the audio's.
        root = path.parents[1] if path.parent.name in ("meta", "metadata") else path.parent
        locator, files = Locator(root, visible_files(root)), []
    asks_for_table = bool(sources.label_column or sources.file_pattern)
    if not asks_for_table and (is_ave(path) or is_ave(path / ANNOTATIONS)):
        data = _note_unlisted(read_ave(locator), root, files)
    elif not asks_for_table and is_speech_commands(path):
        data = read_speech_commands(root, files)
    else:
        _find_sources(source, files, sources)
        if label_from is not None and (asks_for_table or not path.is_dir()):
            sources.tables += map(_awaiting_labels, sources.unlabelled)
        if asks_for_table or not path.is_dir():
            _require_table(source, sources, locator)
        column = _column_named(group_by, sources)
        if label_from is not None or (group_by is not None and not column):
            _require_paths(source)
        if sources.tables:
            data = _note_unlisted(read_clip_tables(sources.tables, locator, column), root, files)
        elif sources.annotated:
            data = _note_unlisted(_read_annotated(sources, locator, column), root, files)
        elif label_from is not None:
            data = read_unsorted(root, files)
        else:
            data = _read_unlisted(files, sources, locator)
    if label_from is not None:
        data = label_by_pattern(data, root, label_from)
    if group_by is None or column:
        return data
    headings = [name for table in _tables(sources)[:1] for name in table.header]
    return group_by_pattern(data, root, group_by, headings)


def _find_sources(source: Path | Table, files: list[Path], into: Sources) -> None:
    if isinstance(source, Table):
        into.add_table(source)
    elif source.is_dir():
        find_sources(source, files, into)
    elif is_audio(source):
        raise BadData(f"{source} is one audio file. Give its folder, or a table that lists clips.")
    else:
        into.add(source)


def _awaiting_labels(table: Table) -> Table:
    return replace(table.with_column(["unlabelled"] * len(table.rows)), label=len(table.header))


def _require_table(source: Path | Table, sources: Sources, locator: Locator) -> None:
    """A table was given, or a flag that only a table can answer."""
    is_folder = isinstance(source, Path) and source.is_dir()
    if _tables(sources) or (sources.audacity and not is_folder):
        return
    if is_folder and not sources.headless:
        raise BadData(
            f"{source} holds no table, which --label-column and --file-pattern are for. "
            + suggest_label_from([relative_name(file, locator.root) for file in locator.audio])
        )
    table = sources.headless[0] if is_folder else source
    raise BadData(explain(table, locator.audio, sources.label_column, sources.file_pattern))


def _require_paths(source: Path | Table) -> None:
    if isinstance(source, Table) and source.holds_audio:
        raise BadData(
            f"As {source} holds its audio, there are no paths for an expression to match. Put the "
            "labels or groups in a column, and give its name as label_column or group_by."
        )


def _tables(sources: Sources) -> list[Table]:
    return sources.tables or sources.raven + sources.birdnet


def _column_named(group_by: str | None, sources: Sources) -> str | None:
    tables = _tables(sources)
    if group_by and tables and all(plain(group_by) in map(plain, t.header) for t in tables):
        return key(group_by)
    return None


def _read_annotated(sources: Sources, locator: Locator, column: str | None) -> DataSet:
    annotations = Annotations()
    for table in sources.raven:
        read_raven(table, locator, column, annotations)
    for table in sources.birdnet:
        read_birdnet(table, locator, column, annotations)
    locator.require_all_found()
    stems = {path: path.stem.removesuffix(".BirdNET.results") for path in sources.empty}
    empty = [path for path, stem in stems.items() if locator.search(stem, path.parent)]
    for path in sources.audacity + empty:
        read_audacity(path, locator, annotations)
    annotations.notes += left_out(sources.headless, locator.root, "no usable header")
    kinds = {
        "Raven selection tables": sources.raven,
        "BirdNET results": sources.birdnet,
        "Audacity label files": sources.audacity,
    }
    return cut_recordings(annotations, locator.root, " and ".join(k for k in kinds if kinds[k]))


def _read_unlisted(files: list[Path], sources: Sources, locator: Locator) -> DataSet:
    data = read_folders(locator.root, files)
    has_classes = len({clip.labels for clip in data.clips}) > 1
    if not has_classes:
        names = [relative_name(clip.path, locator.root) for clip in data.clips]
        data = replace(data, hint=suggest_label_from(names))
    if not sources.headless:
        return data
    problem = explain(sources.headless[0], locator.audio, None, None)
    if not has_classes:  # so the labels were meant to be in the table
        raise BadData(f"{problem}\nIf the table holds no labels, move it out of the folder.")
    return replace(data, notes=(*data.notes, f"Took labels from the folders' names. {problem}"))


def _note_unlisted(data: DataSet, root: Path, files: list[Path]) -> DataSet:
    listed = {clip.path for clip in data.clips}
    if not files:  # only a table was given, so look no further than beside its clips
        folders = sorted(f for f in {path.parent for path in listed} if f.is_relative_to(root))
        files = [f for folder in folders for f in sorted(folder.iterdir()) if f.name[0] != "."]
    unlisted = [file for file in files if is_audio(file) and file not in listed]
    return replace(data, notes=(*data.notes, *left_out(unlisted, root, "audio with no labels")))

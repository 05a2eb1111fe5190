"""Recognises how a data set is laid out, and reads it."""

import csv
from pathlib import Path

from auricle.audio.files import is_audio, visible_files
from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.speech_commands import read_speech_commands


def read_data(path: Path, group_by: str | None = None) -> DataSet:
    if not path.is_dir():
        raise BadData(f"{path} is not a folder. Give the folder that holds the clips.")
    if group_by:
        raise BadData("--group-by is not supported yet.")
    if (table := path / "meta" / "esc50.csv").is_file():
        rows = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
        clips = tuple(
            Clip(
                path / "audio" / r["filename"],
                (r["category"],),
                fold=int(r["fold"]),
                group=r["src_file"],
            )
            for r in rows
        )
        return DataSet(clips, "ESC-50")
    files = list(visible_files(path))
    if (path / "testing_list.txt").is_file():
        return read_speech_commands(path, files)
    clips = tuple(Clip(f, f.relative_to(path).parts[:-1][:1]) for f in files if is_audio(f))
    return DataSet(clips, "a folder per class")

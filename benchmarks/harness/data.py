"""The folder that --data names, and the parts of it that no shipped task has trained on."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data

_READING: dict[str, dict[str, str]] = {
    "birds": {"label_column": "english_name", "file_pattern": "songs/xc{file_id}.ogg"},
    "drones": {"label_from": "^([A-Z]+)_"},
}


class Data:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def clips(self, name: str) -> Sequence[Clip]:
        """Of one data set, by its folder's name."""
        return _read(self.root / name)

    def folds(self, *folds: int) -> list[Clip]:
        """Of ESC-50."""
        return [clip for clip in self.clips("esc50") if clip.fold in folds]

    def words(self, split: str) -> list[Clip]:
        return [clip for clip in self.clips("speech-commands") if clip.split == split]

    def held_out_speech(self) -> list[Path]:
        """By the readers whose number is divisible by 3."""
        paths = sorted((self.root / "speech").glob("*.flac"))
        return [path for path in paths if int(path.name.partition("-")[0]) % 3 == 0]

    def held_out_outdoors(self) -> list[Path]:
        paths = sorted((self.root / "drones").glob("BACKGROUND_*.flac"))
        return [path for path in paths if int(path.stem.partition("_")[2]) >= 13]


@cache
def _read(folder: Path) -> Sequence[Clip]:
    flags: Mapping[str, str] = _READING.get(folder.name, {})
    table = folder / "recordings.csv"
    return read_data(table if table.exists() else folder, **flags).clips

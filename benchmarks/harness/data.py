"""The folder that --data names, and parts of it."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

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

    def esc10(self, *folds: int) -> list[Clip]:
        """Those clips of ESC-50 that are of its subset of ten classes."""
        ten = {clip.labels for clip in self.clips("esc10-originals")}
        return [clip for clip in self.folds(*folds) if clip.labels in ten]

    def words(self, split: str) -> list[Clip]:
        return [clip for clip in self.clips("speech-commands") if clip.split == split]

    def held_out_speech(self) -> list[Path]:
        """No shipped task trains on the readers whose number is divisible by 3."""
        return [path for path in self._speech() if int(path.name.partition("-")[0]) % 3 == 0]

    def held_out_outdoors(self) -> list[Path]:
        """No shipped task trains on these."""
        return [path for path in self._outdoors() if int(path.stem.partition("_")[2]) >= 13]

    def learnt_speech(self) -> list[Path]:
        return sorted({*self._speech()} - {*self.held_out_speech()})

    def learnt_outdoors(self) -> list[Path]:
        return sorted({*self._outdoors()} - {*self.held_out_outdoors()})

    def _speech(self) -> list[Path]:
        return sorted((self.root / "speech").glob("*.flac"))

    def _outdoors(self) -> list[Path]:
        return sorted((self.root / "drones").glob("BACKGROUND_*.flac"))


def draw(clips: Sequence[Clip], count: int) -> tuple[list[Clip], list[Clip]]:
    """So many clips of each label, at random and the same every time, and then all the others."""
    ordered, taken = sorted(clips, key=lambda clip: clip.path), Counter[tuple[str, ...]]()
    drawn: list[Clip] = []
    others: list[Clip] = []
    for index in np.random.default_rng(0).permutation(len(ordered)):
        clip = ordered[index]
        taken[clip.labels] += 1
        (drawn if taken[clip.labels] <= count else others).append(clip)
    return drawn, others


def write_folders(clips: Sequence[Clip], root: Path) -> Path:
    """Copy whole files into a folder for each label, or for each set of labels."""
    for clip in clips:
        (folder := root / ",".join(clip.labels)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clip.path, folder / clip.path.name)
    return root


@cache
def _read(folder: Path) -> Sequence[Clip]:
    flags: Mapping[str, str] = _READING.get(folder.name, {})
    table = folder / "recordings.csv"
    return read_data(table if table.exists() else folder, **flags).clips

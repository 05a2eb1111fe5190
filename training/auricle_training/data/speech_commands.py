"""Speech Commands: a folder per word, and two lists that give the splits."""

from pathlib import Path

from auricle.audio.files import is_audio
from auricle_training.data.clips import Clip, DataSet, Split

LISTS: dict[str, Split] = {"validation_list.txt": "validation", "testing_list.txt": "test"}


def read_speech_commands(root: Path, files: list[Path]) -> DataSet:
    splits = {
        line.rsplit(".", 1)[0]: split
        for name, split in LISTS.items()
        for line in (root / name).read_text(encoding="utf-8-sig").split()
    }
    clips = []
    for file in filter(is_audio, files):
        word = file.parent.name
        label = "background" if word == "_background_noise_" else word
        split = splits.get(f"{word}/{file.stem}", "train")
        clips.append(Clip(file, (label,), split=split, group=file.stem.partition("_nohash_")[0]))
    return DataSet(tuple(clips), "Speech Commands")

"""Speech Commands: a folder per word, and two lists that give the splits."""

from dataclasses import replace
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import DataSet, Split
from auricle_training.data.layouts.folders import read_folders
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import plain
from auricle_training.data.text import read_text

LISTS: dict[str, Split] = {"validation_list.txt": "validation", "testing_list.txt": "test"}


def is_speech_commands(root: Path) -> bool:
    return any((root / name).is_file() for name in LISTS)


def read_speech_commands(root: Path, files: list[Path]) -> DataSet:
    lists = {root / name: split for name, split in LISTS.items() if (root / name).is_file()}
    data = read_folders(root, [file for file in files if file not in lists])
    splits, notes = _read_lists(root, lists, Locator(root, files))
    clips = []
    for clip in data.clips:
        speaker, marked, _ = clip.path.name.partition("_nohash_")
        labels = ("background",) if clip.labels == ("_background_noise_",) else clip.labels
        split = splits.get(clip.path, "train")
        clips.append(replace(clip, labels=labels, split=split, group=speaker if marked else None))
    return DataSet(tuple(clips), "Speech Commands", (*data.notes, *notes))


def _read_lists(
    root: Path, lists: dict[Path, Split], locator: Locator
) -> tuple[dict[Path, Split], list[str]]:
    words = {plain(folder.name) for folder in root.iterdir()}
    splits: dict[Path, Split] = {}
    absent_words = set()
    for path, split in lists.items():
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if not (name := line.strip().replace("\\", "/")) or name.startswith("#"):
                continue
            where = f"{path}, line {number}"
            word, slash, _ = name.removeprefix("./").partition("/")
            if slash and word.isalpha() and plain(word) not in words:
                absent_words.add(word)  # people keep only the words that they need
                continue
            file = locator.find(name, root, where)
            if file and splits.setdefault(file, split) != split:
                raise BadData(f"{where}: {name!r} is in both lists. Remove it from one.")
    locator.require_all_found()
    if not absent_words:
        return splits, []
    absent = f"{count(len(absent_words), 'word')} with no folder: {some(sorted(absent_words))}"
    return splits, [f"The lists also name {absent}."]

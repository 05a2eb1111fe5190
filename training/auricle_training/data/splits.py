"""The names that people give to splits."""

from pathlib import Path

from auricle_training.data.clips import Split
from auricle_training.data.spelling import plain

NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_named(name: str) -> Split | None:
    return NAMES.get(plain(name))


def split_of_folder(file: Path, root: Path) -> Split | None:
    """The split that a folder between the root and the file is named for."""
    return next(filter(None, map(split_named, file.relative_to(root).parts[:-1])), None)

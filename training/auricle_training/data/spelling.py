"""Names of labels and splits. Those that differ only by case, spacing or Unicode form are one."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from auricle_training.data.clips import DataSet, Split

INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).translate(INVISIBLE).split())


def plain(name: str) -> str:
    """What is left to compare once case, spacing, Unicode form and a full stop are set aside."""
    folded = unicodedata.normalize("NFKC", tidy(name)).casefold()
    return folded.replace(" ", "").replace("_", "").replace("\u2019", "'").rstrip(".")


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to its commonest spelling; on a tie, to the one in lower case."""
    counts = Counter(names)
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, times in counts.items():
        spellings[plain(name)][tidy(name)] += times
    usual = {key: max(zip(s.values(), s, strict=True))[1] for key, s in spellings.items()}
    return {name: usual[plain(name)] for name in counts}


def unify_labels(data: DataSet) -> DataSet:
    usual = usual_spellings(label for clip in data.clips for label in clip.labels)
    clips = tuple(
        replace(clip, labels=tuple(sorted({usual[label] for label in clip.labels})))
        for clip in data.clips
    )
    notes = tuple(
        f"Read the label {written!r} as {label!r}."
        for written, label in sorted(usual.items())
        if tidy(written) != label
    )
    return replace(data, clips=clips, notes=data.notes + notes)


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

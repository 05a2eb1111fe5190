"""AVE: 10 s videos, and lists whose lines are Category&VideoID&Quality&StartTime&EndTime."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet, Split
from auricle_training.data.locator import Locator
from auricle_training.data.messages import count
from auricle_training.data.spelling import plain
from auricle_training.data.text import read_text

ANNOTATIONS = "Annotations.txt"
LISTS: dict[str, Split] = {
    "trainSet.txt": "train",
    "valSet.txt": "validation",
    "testSet.txt": "test",
}


def is_ave(path: Path) -> bool:
    if path.name != ANNOTATIONS or not path.is_file():
        return False
    return any(line.count("&") >= 4 for line in read_text(path).splitlines())


def read_ave(locator: Locator) -> DataSet:
    root = locator.root
    splits: dict[tuple[str, str], Split] = {}
    for name, split in LISTS.items():
        if (root / name).is_file():
            splits |= {(plain(label), video): split for label, video, _ in _lines(root / name)}
    clips = []
    for label, video, where in _lines(root / ANNOTATIONS):
        side = splits.get((plain(label), video))
        if splits and side is None:
            raise BadData(
                f"{where}: {label!r} in {video!r} is in none of {', '.join(LISTS)}. "
                "Copy the line into one of them, or remove it."
            )
        if path := locator.find(video, root / "AVE", where):
            clips.append(Clip(path, (label,), split=side, group=video))
    locator.require_all_found()
    clips = list(dict.fromkeys(clips))
    notes = ["Each clip is a whole video; the times of its event are not used."]
    # The benchmark has one label a line, so these few do not make the task multi-label.
    if repeated := sum(times > 1 for times in Counter(clip.path for clip in clips).values()):
        notes.append(f"Made one clip per category for {count(repeated, 'video')} with several.")
    return DataSet(tuple(clips), "AVE", tuple(notes))


def _lines(path: Path) -> Iterator[tuple[str, str, str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = [cell.strip() for cell in line.rsplit("&", 4)]
        if not any(cells) or plain(cells[0]) == "category":
            continue
        if len(cells) < 5 or not cells[0] or not cells[1]:
            raise BadData(
                f"{path}, line {number}: cannot read {line!r}. "
                "Write Category&VideoID&Quality&StartTime&EndTime."
            )
        yield cells[0], cells[1], f"{path}, line {number}"

"""The names that people give to columns. In each list, an earlier name wins over a later one."""

import re
from collections.abc import Sequence

from auricle_training.data.spelling import plain


def key(heading: str) -> str:
    return re.sub(r"\W", "", plain(heading))


def _keys(headings: str) -> tuple[str, ...]:
    return tuple(map(key, headings.split()))


def _times(names: str) -> dict[str, float]:
    """Each heading, with the seconds in one unit of its values."""
    units = dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "mmss", "hhmmss"), 1.0)
    units |= dict.fromkeys(("ms", "msec", "milliseconds"), 0.001)
    units |= dict.fromkeys(("min", "mins", "minutes"), 60.0)
    return {
        name + time + unit: seconds
        for name in names.split()
        for time in ("", "time")
        for unit, seconds in units.items()
    }


FILE = _keys(
    "file_path path relative_path audio_path audio_file_path wav_path file_name file audio_file "
    "audio_file_name slice_file_name fname wav_file wav_file_name sound_file audio wav clip "
    "clip_name recording files"
)
LABEL = _keys(
    "label_name label labels class_name class_label category categories class classes event_label "
    "scene_label annotation species common_name tag tags target class_id label_id"
)
PLURAL_LABEL = _keys("labels categories classes tags")
FOLD = _keys("fold kfold cv_fold fold_id fold_number")
SPLIT = _keys("split subset set partition")
GROUP = _keys("group group_id")
START = _times("start begin onset from")
END = _times("end stop to")
OFFSET = _times("offset")  # the end beside an onset, and the start otherwise
DURATION = _times("duration length")
NO_UNIT = re.compile(r"(start|begin|onset|end|stop|offset)(sample|frame)s?")


def is_raven(keys: Sequence[str]) -> bool:
    own = ("selection", "view", "lowfreqhz", "beginfile", "beginpath")
    return "begintimes" in keys and any(name in keys for name in own)


def is_header(cells: Sequence[str]) -> bool:
    keys = [key(cell) for cell in cells]
    return is_raven(keys) or (any(k in FILE for k in keys) and any(k in LABEL for k in keys))

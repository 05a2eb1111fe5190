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
        spelling + unit: seconds
        for name in names.split()
        for spelling in (
            *(name + after for after in ("", "time", "timestamp", "timecode", "ts", "offset")),
            *(before + name for before in ("time", "timestamp", "t")),
            *(of + name + time for of in ("event", "segment", "clip") for time in ("", "time")),
        )
        for unit, seconds in units.items()
    }


FILE = _keys(
    "file_path path relative_path audio_path audio_file_path wav_path file_name file audio_file "
    "audio_file_name slice_file_name fname wav_file wav_file_name sound_file audio wav clip "
    "clip_name recording files in_file"
)
LABEL = _keys(
    "label_name label labels class_name class_label category categories class classes event_label "
    "scene_label annotation species common_name tag tags target class_id label_id"
)
# Parts of other headings that are probably, or possibly, a label column's.
PROBABLY_LABEL = re.compile(r"label|class|categor|species|(english|scientific|latin)name")
POSSIBLY_LABEL = re.compile(r"name$|^(sound|(key)?word|answer|command|intent|emotion|genre)|type$")
PLURAL_LABEL = _keys("labels categories classes tags")
FOLD = _keys("fold kfold cv_fold fold_id fold_number")
SPLIT = _keys("split subset set partition")
GROUP = _keys("group group_id")
REVIEW_ASKED = "review_asked"  # filled on the rows that `auricle review` wrote
START = _times("start begin onset from") | {"tmin": 1.0, "xmin": 1.0}
END = _times("end stop to finish") | {"tmax": 1.0, "xmax": 1.0}
OFFSET = _times("offset")  # the end beside an onset, and the start otherwise
DURATION = _times("duration length")
NO_UNIT = re.compile(r"(start|begin|onset|end|stop|offset)(sample|frame)s?")


def is_raven(keys: Sequence[str]) -> bool:
    own = ("selection", "view", "lowfreqhz", "beginfile", "beginpath")
    return "begintimes" in keys and any(name in keys for name in own)


def is_birdnet(keys: Sequence[str]) -> bool:
    """As BirdNET wrote it. With folds, splits or groups added, it is an ordinary table."""
    if any(key in (*FOLD, *SPLIT, *GROUP) for key in keys):
        return False
    has_start = any(key in START or key in OFFSET for key in keys)
    return has_start and {"scientificname", "commonname", "confidence"} <= set(keys)


def is_label_studio(keys: Sequence[str]) -> bool:
    return {"annotationid", "annotator"} <= set(keys) and not any(key in START for key in keys)

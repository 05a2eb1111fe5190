"""Reads the names of class folders, by BirdNET's rules: `owl,wren` is both, and `-owl` is none."""

import re
from collections.abc import Collection

from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.messages import some
from auricle_training.data.spelling import plain

NEGATIVE = re.compile(r"-\s*[^\W\d]")  # `-5dB` is a class
BARE_COMMA = re.compile(r"\D,\S|,[^\s\d]")  # not as in `Violin, fiddle` or `1,5 kHz`


def read_folder_names(names: Collection[str]) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """The labels of each name, and notes."""
    alone = {plain(name) for name in names if "," not in name}
    labels = {}
    for name in names:
        parts = [part.strip() for part in name.split(",") if part.strip()]
        is_known = any(plain(part) in alone or NEGATIVE.match(part) for part in parts)
        if not (is_known or BARE_COMMA.search(name)):
            parts = [name]
        labels[name] = tuple(part for part in parts if not NEGATIVE.match(part)) or (BACKGROUND,)
    changed = [
        f"{name!r} as {' and '.join(found)}"
        for name, found in sorted(labels.items())
        if found != (name.strip(),) and found != (name,)
    ]
    return labels, [f"Read the folder {some(changed)}."] if changed else []

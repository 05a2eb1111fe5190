"""Takes labels from clips' paths, and works out the pattern that would."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from auricle.errors import BadData
from auricle_training.data.clips import DataSet
from auricle_training.data.labels.background import BACKGROUND
from auricle_training.data.messages import count, some
from auricle_training.data.spelling import plain, tidy


def relative_name(path: Path, root: Path) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")


def capture(expression: re.Pattern[str], name: str) -> str:
    """The first capture that took part, or the whole match; empty if there is none."""
    if not (match := expression.search(name)):
        return ""
    return next(filter(None, match.groups()), "") if expression.groups else match[0]


def label_by_pattern(data: DataSet, root: Path, pattern: str) -> DataSet:
    names = {clip.path: relative_name(clip.path, root) for clip in data.clips}
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise BadData(
            f"--label-from '{pattern}' is not a regular expression ({error}). "
            + suggest_label_from(list(names.values()))
        ) from None
    labels = {path: tidy(capture(expression, tidy(name))) for path, name in names.items()}
    if unmatched := [names[path] for path, label in labels.items() if not label]:
        raise BadData(
            f"--label-from '{pattern}' finds no label in {count(len(unmatched), 'path')}: "
            f"{some(unmatched)}. {suggest_label_from(list(names.values()))}"
        )
    # A recording's name says what its events are, and nothing of the stretches between them.
    clips = (
        clip if clip.labels == (BACKGROUND,) else replace(clip, labels=(labels[clip.path],))
        for clip in data.clips
    )
    return replace(data, clips=tuple(clips))


def suggest_label_from(names: list[str]) -> str:
    options = []
    for pattern in _patterns(nested=any("/" in name for name in names)):
        expression = re.compile(pattern)
        labels = {plain(label): label for label in (capture(expression, name) for name in names)}
        is_whole = "" not in labels and not any("/" in label for label in labels)
        if is_whole and 2 <= len(labels) <= len(names) / 2:  # a label of one clip is an ID
            options.append((pattern, sorted(labels.values())))
    if not options:
        return (
            "If the labels are in the files' names, give --label-from a regular expression that "
            "captures one in every path, as '^([a-z]+)_' does in dog_1.wav."
        )
    pattern, found = min(options, key=lambda option: any(map(str.isdigit, option[1])))
    return f"If the labels are in the files' names, --label-from '{pattern}' gives {some(found)}."


def _patterns(*, nested: bool) -> Iterator[str]:
    start = "^(?:.*/)?" if nested else "^"
    yield start + r"(\D+?)[-_ (]*\d"
    for mark in "_- ":
        yield f"{start}([^{mark}]+){mark}"
        for skipped in range(1, 5):
            yield f"{start}(?:[^{mark}]*{mark}){{{skipped}}}([^.{mark}]+)"
    yield r"[-_ ]([^\d/]+)\.\w+$"

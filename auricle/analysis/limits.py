"""What one request may ask for, so that none takes over 300 MB.

The sizes of Python's objects here are checked by `python -m benchmarks memory`.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from pydantic import BaseModel
from pydantic_core import to_json

from auricle.audio.front_end import MAX_WINDOW
from auricle.engine.engine import LoadedTask
from auricle.errors import TooLarge
from auricle.task.manifest import MAX_LABELS, Manifest

MAX_WINDOWS = 100_000
MAX_EVENTS = 200_000
MAX_REPLY_BYTES = 270_000_000  # of objects, and of the JSON that they become
MAX_JOINT_WINDOWS = MAX_WINDOW * 5 // 4  # samples. 32 windows of 10 s at 16 kHz fit
MAX_STREAMED_LABELS = 2 * MAX_LABELS  # of multi-label tasks, where each may have an event open

_WINDOW_BYTES, _SCORE_BYTES, _PREDICTION_BYTES, _EVENT_BYTES = 900, 8, 390, 600
_JSON_COPIES = 2


class Allowance:
    """How much audio one request may still bring to be classified."""

    def __init__(self, tasks: Sequence[LoadedTask], top_k: int) -> None:
        check_windows(tasks)
        costs = [(x.manifest.front_end.window_s, _window_bytes(x.manifest, top_k)) for x in tasks]
        self._windows_per_s = sum(1 / window_s for window_s, _ in costs)
        self._bytes_per_s = sum(size / window_s for window_s, size in costs)
        # However short a file is, it gets a window, and a verdict of the same size.
        self._bytes_per_file = 2 * sum(size for _, size in costs)
        self._windows: float = MAX_WINDOWS
        self._bytes: float = MAX_REPLY_BYTES

    def next_file_s(self) -> float:
        """How long the next file may be."""
        if (left := self._bytes - self._bytes_per_file) <= 0:
            raise TooLarge("The reply would be too large. Lower top_k, or send fewer files.")
        return min(self._windows / self._windows_per_s, left / self._bytes_per_s)

    def spend(self, duration_s: float) -> None:
        self._windows -= duration_s * self._windows_per_s
        self._bytes -= duration_s * self._bytes_per_s + self._bytes_per_file


def check_windows(tasks: Iterable[LoadedTask]) -> None:
    """Audio is held for each different window."""
    windowings = {task.manifest.front_end.windowing for task in tasks}
    if (samples := sum(window for _, window in windowings)) > MAX_JOINT_WINDOWS:
        raise TooLarge(
            f"The tasks' different windows add up to {samples:,} samples, and the limit is "
            f"{MAX_JOINT_WINDOWS:,}. Name fewer tasks in one request."
        )


def check_stream(tasks: Sequence[LoadedTask]) -> None:
    check_windows(tasks)
    if sum(len(x.manifest.labels) for x in tasks if not x.head.exclusive) > MAX_STREAMED_LABELS:
        raise TooLarge(
            f"The multi-label tasks have over {MAX_STREAMED_LABELS:,} labels in all. Name fewer "
            "tasks in one stream."
        )


def most_events(manifest: Manifest) -> int:
    """A table of events is built as text, which may take four bytes for a character."""
    size = _EVENT_BYTES + 4 * _JSON_COPIES * _label_bytes(manifest)
    return min(MAX_EVENTS, MAX_REPLY_BYTES // size)


def compact[M: BaseModel](model: M) -> M:
    """For one that was given every field. Its own set of their names is half of its memory."""
    object.__setattr__(model, "__pydantic_fields_set__", _field_names(type(model)))
    return model


@cache
def _field_names(kind: type[BaseModel]) -> set[str]:
    return set(kind.model_fields)


def _window_bytes(manifest: Manifest, top_k: int) -> int:
    labels = len(manifest.labels)
    prediction = _PREDICTION_BYTES + _JSON_COPIES * _label_bytes(manifest)
    return _WINDOW_BYTES + labels * _SCORE_BYTES + min(top_k, labels) * prediction


def _label_bytes(manifest: Manifest) -> int:
    return max(len(to_json(name)) for name in manifest.label_names)

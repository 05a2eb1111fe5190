"""Clips -> the windows that a server would meet. Training and `eval` cut them alike.

A whole file is cut as `/classify` cuts it. An event in a recording is cut with the audio around
it, as `/detect` meets it: padding would tell it from the background.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.windows import Window, windows
from auricle_training.data.clips import Clip
from auricle_training.prepare.decode import Decoded, Kept, decode_clips
from auricle_training.progress import Progress

EVENT_SHARE = 0.75  # of a window. `/detect` has an event this long whole in at least one
_OFFSETS = 4
_OVERHANG = 0.2  # of an event, which may fall outside a window that is learnt from
_TRIES = 4  # for each offset, to keep other labels' events out of the window


@dataclass(frozen=True)
class Cut:
    index: int  # of the clip that it is from
    clip: Clip
    windows: list[Window]  # none is silent
    shifted: list[Floats] = field(default_factory=list)  # the same sound at other offsets
    stretch: bool = False  # one window of the audio between events, or of negatives


class _Events:
    """Those of one file."""

    def __init__(self, clips: Sequence[Clip], sample_rate: int) -> None:
        self._clips = clips
        self._spans = np.array([(x.start_s, x.end_s or math.inf) for x in clips]) * sample_rate

    def others(self, clip: Clip, start: int, end: int) -> list[tuple[float, float]]:
        """The spans, in samples, of those with other labels that reach into this range."""
        near = np.flatnonzero((self._spans[:, 0] < end) & (self._spans[:, 1] > start))
        return [self._spans[i] for i in near.tolist() if self._clips[i].labels != clip.labels]


def is_span(clip: Clip) -> bool:
    return clip.start_s > 0 or clip.end_s is not None


def is_background(clip: Clip, background: Collection[str]) -> bool:
    return bool(clip.labels) and all(label in background for label in clip.labels)


def cut_clips(
    clips: Sequence[Clip],
    front_end: FrontEnd,
    background: Collection[str],
    progress: Progress,
    title: str,
    *,
    most_windows: float = math.inf,
    overlapping: bool = False,
    warn: bool = False,
    kept: Kept | None = None,
) -> Iterator[Cut]:
    """Passes over the clips that cannot be read.

    A background clip gives `most_windows` at most, unless it is in the test set.
    A stretch of background becomes a clip for each window, so that its length counts for nothing.
    With `overlapping`, a long clip is also cut half a window later. With `warn`, what was amiss in
    a file is said.
    """
    size, spans = front_end.window, defaultdict[Path, list[Clip]](list)
    for clip in clips:
        if is_span(clip) and not is_background(clip, background):
            spans[clip.path].append(clip)
    events = {path: _Events(each, front_end.sample_rate) for path, each in spans.items()}
    read = decode_clips(clips, front_end.sample_rate, progress.say if warn else None, kept)
    for decoded in progress.track(read, title, len(clips)):
        clip, length = clips[decoded.index], decoded.end - decoded.start
        quiet = is_background(clip, background)
        thinned = quiet and clip.split != "test"
        step = max(math.ceil(length / size / most_windows), 1) if thinned else 1
        if decoded.problem:
            if not (quiet and clip.start_s):  # the gap after a file's last event may be empty
                progress.say(f"Left out {clip.path}: {decoded.problem}")
        elif quiet and (events or is_span(clip)):
            yield from _stretch(clip, decoded, size, step)
        elif is_span(clip) and length < size:
            first, *others = _around(clip, decoded, size, events[clip.path])
            yield Cut(decoded.index, clip, _heard([Window.of(first)]), others)
        else:
            served = _heard(list(windows([decoded.samples], size))[::step])
            between = range(size // 2, length - size, size) if overlapping else ()
            yield Cut(decoded.index, clip, served, [decoded.samples[i : i + size] for i in between])


def filled(samples: Floats, size: int) -> Floats:
    """Played forward and back until it is long enough, which adds no click."""
    return np.pad(samples, (0, size - len(samples)), "symmetric")


def _heard(found: Sequence[Window]) -> list[Window]:
    return [window for window in found if not window.silent]


def _stretch(clip: Clip, decoded: Decoded, size: int, step: int) -> Iterator[Cut]:
    samples, rate = decoded.samples, decoded.sample_rate
    whole_file = len(samples) == len(decoded.recording)
    if len(samples) < size / 2 and not whole_file:
        return  # the slack between two events
    for part in islice(windows([samples], size), 0, None, step):
        begin, end = decoded.start + part.start, decoded.start + part.end
        piece = replace(clip, start_s=begin / rate, end_s=end / rate)
        if heard := _heard([Window.of(filled(part.samples, size))]):
            yield Cut(decoded.index, piece, heard, stretch=True)


def _around(clip: Clip, decoded: Decoded, size: int, events: _Events) -> list[Floats]:
    """Windows of the recording that hold the event. The first holds all of it."""
    start, end, recording = decoded.start, decoded.end, decoded.recording
    random = np.random.default_rng([start, end])
    slack = np.r_[0, np.full(_OFFSETS - 1, _OVERHANG * (end - start))][:, None]
    # Each offset is drawn from its own part of the range.
    places = (random.permutation(_OFFSETS)[:, None] + random.random((_OFFSETS, _TRIES))) / _OFFSETS
    earliest, latest = end - size - slack, start + slack
    starts = (earliest + places * (latest - earliest)).clip(0, max(len(recording) - size, 0))
    overlap = np.zeros_like(starts)
    for near, far in events.others(clip, start - size, end + size):
        overlap += (np.minimum(starts + size, far) - np.maximum(starts, near)).clip(0)
    chosen = np.take_along_axis(starts, overlap.argmin(1)[:, None], 1).ravel().astype(int)
    return [recording[at : at + size] for at in dict.fromkeys(chosen.tolist())]

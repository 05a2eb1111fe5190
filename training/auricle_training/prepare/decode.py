"""Clips -> their samples. Each file is decoded once, however many clips are cut from it."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.errors import BadAudio, BadRequest, TooLarge
from auricle_training.data.clips import Clip
from auricle_training.disk_rows import needing_space

_IN_MEMORY_BYTES = 32 * 2**20  # longer recordings are mapped from disk
_KEPT_BYTES = 128 * 2**20


class _File(NamedTuple):
    samples: Floats
    rate: int
    warnings: list[str]


@dataclass(frozen=True)
class Decoded:
    index: int  # of the clip
    recording: Floats  # the whole file
    sample_rate: int
    start: int = 0
    end: int = 0
    problem: str | None = None  # why there are no samples

    @property
    def samples(self) -> Floats:
        return self.recording[self.start : self.end]


class Kept:
    """The first files that were decoded at their own rates, so that the next step need not."""

    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        self._room = _KEPT_BYTES

    def decode(self, path: Path, sample_rate: int | None) -> _File:
        if (file := self._files.pop(path, None)) and file.rate == sample_rate:
            return file
        file = _decode(path, sample_rate)
        if sample_rate is None and file.samples.nbytes <= self._room:
            self._files[path], self._room = file, self._room - file.samples.nbytes
        return file


def decode_clips(
    clips: Sequence[Clip],
    sample_rate: int | None,
    warn: Callable[[str], None] | None = None,
    kept: Kept | None = None,
) -> Iterator[Decoded]:
    """One for each clip, file by file. With no rate given, each keeps its file's own.

    `warn` is told what was amiss in each file that could be read all the same.
    """
    by_file = defaultdict(list)
    for index, clip in enumerate(clips):
        by_file[clip.path].append(index)
    for path, indices in by_file.items():
        try:
            samples, rate, warnings = (kept.decode if kept else _decode)(path, sample_rate)
        except (BadAudio, BadRequest, TooLarge, OSError) as error:
            problem = getattr(error, "strerror", None) or str(error)
            yield from (Decoded(i, np.empty(0, np.float32), 1, problem=problem) for i in indices)
            continue
        if warn and warnings:
            warn(f"{path}: {' '.join(warnings)}")
        for index in indices:
            start_s, end_s = clips[index].start_s, clips[index].end_s
            start = round(start_s * rate)
            end = len(samples) if end_s is None else round(min(end_s * rate, len(samples)))
            late = f"It starts at {start_s:g} s, and the file ends at {len(samples) / rate:.2f} s."
            yield Decoded(index, samples, rate, start, end, None if start < end else late)


def _decode(path: Path, sample_rate: int | None) -> _File:
    with (
        path.open("rb") as file,
        Recording(file) as recording,
        needing_space("the temporary folder, which TMPDIR sets,"),
        tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool,
    ):
        rate = sample_rate or recording.sample_rate
        for block in recording.blocks(rate):
            spool.write(block.tobytes())
        warnings = list(recording.faults.warnings())
        if spool.tell() > _IN_MEMORY_BYTES:
            spool.flush()
            return _File(np.asarray(np.memmap(spool, np.float32, "r")), rate, warnings)
        spool.seek(0)
        return _File(np.frombuffer(spool.read(), np.float32), rate, warnings)

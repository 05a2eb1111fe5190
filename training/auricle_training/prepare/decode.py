"""Clips -> their samples. Each file is decoded once, however many clips are cut from it."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.errors import AuricleError
from auricle_training.data.clips import Clip

_IN_MEMORY_BYTES = 32 * 2**20  # longer recordings are mapped from disk


@dataclass(frozen=True)
class Decoded:
    index: int  # of the clip
    samples: Floats
    sample_rate: int
    problem: str | None = None  # why there are no samples


def decode_clips(clips: Sequence[Clip], sample_rate: int | None) -> Iterator[Decoded]:
    """One for each clip, file by file. With no rate given, each keeps its file's own."""
    by_file = defaultdict(list)
    for index, clip in enumerate(clips):
        by_file[clip.path].append(index)
    for path, indices in by_file.items():
        try:
            samples, rate = _decode(path, sample_rate)
        except (AuricleError, OSError) as error:
            problem = getattr(error, "strerror", None) or str(error)
            yield from (Decoded(i, np.empty(0, np.float32), 1, problem) for i in indices)
            continue
        for index in indices:
            start_s, end_s = clips[index].start_s, clips[index].end_s
            part = samples[round(start_s * rate) : None if end_s is None else round(end_s * rate)]
            late = f"It starts at {start_s:g} s, and the file ends at {len(samples) / rate:.2f} s."
            yield Decoded(index, part, rate, None if len(part) else late)


def _decode(path: Path, sample_rate: int | None) -> tuple[Floats, int]:
    with (
        path.open("rb") as file,
        Recording(file) as recording,
        tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool,
    ):
        rate = sample_rate or recording.sample_rate
        for block in recording.blocks(rate):
            spool.write(block.tobytes())
        if spool.tell() > _IN_MEMORY_BYTES:
            return np.asarray(np.memmap(spool, np.float32, "r")), rate
        spool.seek(0)
        return np.frombuffer(spool.read(), np.float32), rate

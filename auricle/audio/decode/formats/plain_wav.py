"""Mono WAVs of 16-bit or float samples, which FFmpeg takes ten times as long to open as to read."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from auricle.api.inputs.arrays import SOURCE_RATES
from auricle.audio.decode.formats.sizes import wav_chunks
from auricle.audio.decode.view import View

_FORMAT = struct.Struct("<HHI4xHH")  # codec, channels, rate, bytes a frame, bits a sample
_TYPES: dict[tuple[int, ...], np.dtype] = {
    (1, 1, 2, 16): np.dtype("<i2"),
    (3, 1, 4, 32): np.dtype("<f4"),
}


@dataclass(frozen=True)
class Samples:
    sample_rate: int
    raw: np.ndarray  # [channels, samples], of the file's own type


@dataclass(frozen=True)
class PlainWav:
    """Stands in for a `Track`."""

    sample_rate: int
    view: View
    dtype: np.dtype
    start: int  # bytes
    length: int  # samples

    @property
    def stated_s(self) -> float:
        return self.length / self.sample_rate

    def pieces(self, size: int) -> Iterator[Samples]:
        width, at = self.dtype.itemsize, 0
        # A read may give less than was asked for, and a file can shrink meanwhile.
        while data := self.view.peek(self.start + at * width, min(size, self.length - at) * width):
            if not (count := len(data) // width):
                return
            yield Samples(self.sample_rate, np.frombuffer(data, self.dtype, count)[None])
            at += count


def plain_wav(view: View) -> PlainWav | None:
    """None for any file that is at all unusual."""
    chunks = [chunk for chunk in wav_chunks(view) if chunk[0] in (b"fmt ", b"data")]
    if [name for name, _, _ in chunks] != [b"fmt ", b"data"] or view.size >= 2**32:
        return None
    (_, format_at, format_end), (_, start, end) = chunks
    if format_end - format_at < _FORMAT.size:
        return None
    codec, channels, rate, *sizes = _FORMAT.unpack(view.peek(format_at, _FORMAT.size))
    dtype = _TYPES.get((codec, channels, *sizes))
    if dtype is None or rate not in SOURCE_RATES or end > view.size:
        return None
    return PlainWav(rate, view, dtype, start, (end - start) // dtype.itemsize)

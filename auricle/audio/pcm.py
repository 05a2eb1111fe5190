"""Raw samples in chunks of any size -> blocks of a fixed size, so that chunks change nothing."""

from collections.abc import Iterator

import numpy as np

from auricle.api.inputs import Chunks, raw_samples
from auricle.api.inputs.arrays import check_layout
from auricle.api.replies import Encoding
from auricle.audio.convert import Block, mono, to_floats
from auricle.errors import BadAudio, BadRequest

_TYPES: dict[str, np.dtype] = {"s16le": np.dtype("<i2"), "f32le": np.dtype("<f4")}
_BLOCKS_PER_S = 20
_CHECKED_BLOCKS = 20  # the first that are not silent are checked for being floats
_HEADERS = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"\x1aE\xdf\xa3")


def frame_bytes(channels: int, encoding: Encoding) -> int:
    return channels * _TYPES[encoding].itemsize


def pcm_blocks(
    chunks: Chunks, rate: int, channels: int | None, encoding: Encoding | None, channel: int | None
) -> Iterator[Block]:
    """Bytes are interleaved, and may end in the middle of a sample."""
    check_layout(rate, 1 if channels is None else channels)
    if encoding is not None and encoding not in _TYPES:
        raise BadRequest(f"The encoding must be one of {', '.join(_TYPES)}.")
    chunks, channels, encoding = raw_samples(chunks, channels, encoding)
    check_layout(rate, channels)
    frame = frame_bytes(channels, encoding)
    size, held, start = rate // _BLOCKS_PER_S * frame, bytearray(), 0  # bytes

    unchecked = _CHECKED_BLOCKS if encoding == "s16le" else 0

    def block(data: bytearray) -> Block:
        nonlocal unchecked
        if unchecked and any(data):
            unchecked -= 1
            _refuse_floats(data[-start % 8 :])
        raw = np.frombuffer(data, _TYPES[encoding]).reshape(-1, channels).T
        return rate, mono(to_floats(raw), channel)

    for chunk in chunks:
        held += chunk
        if not start and held.startswith(_HEADERS):
            raise BadAudio("The stream starts with a file's header. Send raw samples alone.")
        while len(held) >= size:
            yield block(held[:size])
            del held[:size]
            start += size
    if len(held) >= frame:
        yield block(held[: len(held) // frame * frame])


def _refuse_floats(data: bytearray) -> None:
    """Read as floats, 16-bit samples from -16,000 to -1 are huge or NaN, and small ones are tiny.

    So real sound passes for floats only if it is a square wave near half of full scale, and then
    it has few values, or the same range in both halves of each float.
    """
    for width in (4, 8):
        count = len(data) // width
        values = np.frombuffer(data, f"<f{width}", count)
        words = np.frombuffer(data, "<i2", count * width // 2).reshape(count, width // 2)
        with np.errstate(invalid="ignore"):
            levels = np.abs(values[values != 0])
            audible = len(levels) >= 64 and levels.max() <= 4 and np.median(levels) > 2**-24
        if not (audible and values.min() < 0 < values.max() and len(np.unique(words[:, -1])) > 8):
            continue
        if (np.abs(words[:, 0].astype(int)) < 2**13).mean() > 0.1:
            raise BadAudio(
                f"The stream holds {8 * width}-bit floats, and its encoding is s16le. Send 16-bit "
                "integers, or send 32-bit floats with the encoding f32le."
            )

"""Raw samples in chunks of any size -> blocks of a fixed size, so that chunks change nothing."""

from collections.abc import Iterable, Iterator

import numpy as np

from auricle.api.replies import Encoding
from auricle.audio.convert import Block, check_layout, mono, to_floats
from auricle.errors import BadAudio, BadRequest

_TYPES: dict[str, np.dtype] = {"s16le": np.dtype("<i2"), "f32le": np.dtype("<f4")}
_BLOCKS_PER_S = 20
_HEADERS = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"\x1aE\xdf\xa3")


def pcm_blocks(
    chunks: Iterable[bytes], rate: int, channels: int, encoding: Encoding, channel: int | None
) -> Iterator[Block]:
    """Channels are interleaved. A chunk may end in the middle of a sample."""
    check_layout(rate, channels)
    if encoding not in _TYPES:
        raise BadRequest(f"The encoding must be one of {', '.join(_TYPES)}.")
    frame = channels * _TYPES[encoding].itemsize
    size, held, first = rate // _BLOCKS_PER_S * frame, bytearray(), True

    def block(data: bytearray) -> Block:
        raw = np.frombuffer(data, _TYPES[encoding]).reshape(-1, channels).T
        return rate, mono(to_floats(raw), channel)

    for chunk in chunks:
        held += memoryview(chunk)
        if first and held.startswith(_HEADERS):
            raise BadAudio("The stream starts with a file's header. Send raw samples alone.")
        while len(held) >= size:
            yield block(held[:size])
            del held[:size]
            first = False
    if len(held) >= frame:
        yield block(held[: len(held) // frame * frame])

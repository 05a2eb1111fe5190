"""Live sources of 16-bit samples."""

import io
import wave
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO

from auricle.errors import BadAudio, BadRequest, BadSetting
from auricle_cli.console import warn

_BLOCK_S = 0.05
_BUFFER_S = 2  # what the microphone holds while a version loads


@dataclass(frozen=True)
class Live:
    chunks: Iterator[bytes]
    sample_rate: int
    channels: int


def from_pipe(pipe: IO[bytes], sample_rate: int | None, channels: int) -> Live:
    """A recorder cannot know the length that its WAV header states, so that is not read."""
    chunks, start = iter(partial(pipe.read, 2**16), b""), b""
    for chunk in chunks:
        if len(start := start + chunk) >= 4096:
            break
    if not start.startswith(b"RIFF"):
        if sample_rate is None:
            raise BadRequest("The input is not a WAV. If it is raw samples, give --sample-rate.")
        return Live(chain([start], chunks), sample_rate, channels)
    # The wave module would stop at the stated length, and before Python 3.12 it does not know
    # the extensible header, which differs from the plain one only in its tag and a longer end.
    head = io.BytesIO(b"RIFF\xff\xff\xff\xff" + start[8:20] + _plain_tag(start[20:22]) + start[22:])
    try:
        with wave.open(head) as header:
            if header.getsampwidth() != 2:
                raise wave.Error(f"it has {8 * header.getsampwidth()} bits")
            return Live(chain([head.read()], chunks), header.getframerate(), header.getnchannels())
    except (wave.Error, EOFError) as error:
        raise BadAudio(
            f"The input must be 16-bit PCM ({error}). Use `arecord -f S16_LE` or `sox -b 16`."
        ) from error


def _plain_tag(tag: bytes) -> bytes:
    return b"\x01\x00" if tag == b"\xfe\xff" else tag


def from_microphone(name: str | None, sample_rate: int | None, channels: int) -> Live:
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise BadSetting(
            f"A microphone needs the `microphone` extra, and on Linux libportaudio2 ({error}). "
            "Or pipe a recorder in: `arecord -f S16_LE -r 16000 | auricle listen ...`."
        ) from error
    device = int(name) if name and name.isdecimal() else None if name == "default" else name
    try:
        stream = sounddevice.RawInputStream(
            sample_rate, device=device, channels=channels, dtype="int16", latency=_BUFFER_S
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        raise BadSetting(
            f"The microphone cannot be opened ({error}). `python -m sounddevice` lists them."
        ) from error

    def chunks() -> Iterator[bytes]:
        with stream:
            while True:
                data, overflowed = stream.read(round(_BLOCK_S * stream.samplerate))
                if overflowed:
                    warn(
                        "Some of the microphone's audio was lost, as it came faster than it was read."
                    )
                yield bytes(data)

    return Live(chunks(), round(stream.samplerate), channels)

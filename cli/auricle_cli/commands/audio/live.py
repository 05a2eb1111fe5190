"""Live sources of samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

from auricle.api.replies import Encoding
from auricle.audio.decode import Piped
from auricle.errors import BadSetting
from auricle_cli.console import warn

_BLOCK_S = 0.05
_BUFFER_S = 2  # what the microphone holds while a version loads


@dataclass(frozen=True)
class Live:
    chunks: Iterator[bytes]
    sample_rate: int
    channels: int
    channel: int | None
    encoding: Encoding = "s16le"


def from_pipe(pipe: IO[bytes], sample_rate: int | None, channels: int, channel: int | None) -> Live:
    """With a sample rate, the pipe holds raw samples. Without, it holds an audio file."""
    if sample_rate:
        return Live(iter(partial(pipe.read, 2**16), b""), sample_rate, channels, channel)
    recording = Piped(pipe, channel)

    def chunks() -> Iterator[bytes]:
        for block in recording.blocks(recording.sample_rate):
            yield block.astype("<f4").tobytes()
        for warning in recording.faults.warnings():
            warn(warning)

    return Live(chunks(), recording.sample_rate, 1, None, "f32le")


def from_microphone(
    name: str | None, sample_rate: int | None, channels: int, channel: int | None
) -> Live:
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
                    warn("Some audio was lost: it came faster than it could be classified.")
                yield bytes(data)

    return Live(chunks(), round(stream.samplerate), channels, channel)

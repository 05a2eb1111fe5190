"""Any audio or video file -> mono samples at a chosen rate, a block at a time."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, Self

import av
import numpy as np
import soxr

from auricle.audio.front_end import Floats
from auricle.errors import BadAudio, BadRequest, TooLarge

MAX_DURATION_S = 24 * 3600
MAX_CHANNELS = 64
SOURCE_RATES = range(1000, 768_001)

# Only containers that hold their own audio. Playlists (hls, dash, concat) name other files and
# URLs, so they are left out, and no protocol is allowed for anything that still tries.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)
_OPTIONS = {
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    # FFmpeg searches a 16-bit WAV for a hidden codec, which costs ten times its decoding.
    "max_probe_packets": "1",
}
_BLOCK_S = 8
_BLOCK_VALUES = 2**20
_FILTER_REACH = 128  # the resampler's, in samples at the lower rate


class _Unnamed:
    """Hides a file's name from FFmpeg, which would otherwise weigh its extension."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1  # a damaged header can ask for any position


class Recording:
    """An open audio file. `duration_s` and `damaged_packets` grow as it is read."""

    def __init__(
        self, file: IO[bytes], channel: int | None = None, max_duration_s: float = MAX_DURATION_S
    ) -> None:
        self._max_duration_s = min(max_duration_s, MAX_DURATION_S)
        self.duration_s = 0.0
        self.damaged_packets = 0
        self._channel = channel
        if file.seek(0, os.SEEK_END) == 0:
            raise BadAudio("The file is empty. Send a file that holds audio.")
        file.seek(0)
        try:
            self._container = av.open(_Unnamed(file), "r", container_options=_OPTIONS)
        except (av.FFmpegError, UnicodeError) as error:
            file.seek(0)
            raise BadAudio(
                "The file is not audio in a known format, or its header is damaged: it starts "
                f"with {file.read(24)!r}. Send WAV, FLAC, MP3, Ogg, Opus, M4A, WebM or AIFF."
            ) from error
        try:
            self._stream = self._audio_stream()
        except BaseException:
            self._container.close()
            raise
        self.sample_rate: int = self._stream.codec_context.sample_rate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def blocks(self, sample_rate: int) -> Iterator[Floats]:
        # Files that were joined end to end can change rate or channels on the way.
        for (rate, layout, _), frames in groupby(self._frames(), _layout):
            channels = layout.nb_channels
            if rate not in SOURCE_RATES or channels > MAX_CHANNELS:
                raise BadAudio(
                    f"The audio has {channels} channels at {rate} Hz. Convert it to at most "
                    f"{MAX_CHANNELS} channels at {SOURCE_RATES[0]} to {SOURCE_RATES[-1]} Hz."
                )
            size = min(_BLOCK_S * rate, _BLOCK_VALUES // channels)
            blocks = map(self._mono, _gather(frames, size))
            yield from blocks if rate == sample_rate else _resample(blocks, rate, sample_rate)
        if self.duration_s == 0:
            raise BadAudio("The file has a header but no audio samples. Send the whole recording.")

    def _audio_stream(self) -> av.AudioStream:
        if not self._container.streams.audio:
            raise BadAudio("The file has no audio track. Send a file with sound in it.")
        stream = self._container.streams.audio[0]
        if stream.codec_context is None:
            raise BadAudio("The audio is in an unknown codec. Convert it to WAV or FLAC.")
        self._check_duration((self._container.duration or 0) / av.time_base)
        stream.codec_context.thread_count = 1  # starting threads costs more than a clip's decoding
        return stream

    def _check_duration(self, seconds: float) -> None:
        if seconds > self._max_duration_s:
            raise TooLarge(
                f"The audio lasts longer than the limit of {self._max_duration_s / 3600:.3g} "
                "hours. Send it in parts."
            )

    def _frames(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    self.damaged_packets += 1
        except (av.FFmpegError, IndexError):  # IndexError: a stream that the header did not list
            self.damaged_packets += 1

    def _mono(self, frame: av.AudioFrame) -> Floats:
        self.duration_s += frame.samples / frame.sample_rate
        self._check_duration(self.duration_s)
        channels = _to_floats(frame)
        if self._channel is not None:
            if not 0 <= self._channel < len(channels):
                raise BadRequest(
                    f"There is no channel {self._channel}: the audio has {len(channels)}, "
                    "numbered from 0."
                )
            channels = channels[self._channel : self._channel + 1]
        return channels[0] if len(channels) == 1 else _mix(channels)


def _layout(frame: av.AudioFrame) -> tuple[int, av.AudioLayout, str]:
    return frame.sample_rate, frame.layout, frame.format.name


def _gather(frames: Iterable[av.AudioFrame], size: int) -> Iterator[av.AudioFrame]:
    """Join a codec's small frames, so that numpy sees few large ones."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the FIFO refuses gaps in timestamps
        fifo.write(frame)
        while fifo.samples >= size and (block := fifo.read(size)):
            yield block
    if block := fifo.read():
        yield block


def _to_floats(frame: av.AudioFrame) -> Floats:
    """[channels, samples], with full scale at 1."""
    if frame.format.name == "s64":  # the one decoded type that PyAV makes no array of
        (frame,) = av.AudioResampler("flt").resample(frame)
    raw = frame.to_ndarray()
    if not frame.format.is_planar:
        raw = raw.reshape(frame.samples, -1).T
    if raw.dtype.kind == "f":
        # Some tools write floats at the scale of 32-bit integers. Nothing real is louder.
        if not np.abs(raw).max() <= 2**32:
            raise BadAudio("The audio holds NaN, infinite or absurd samples. Export it again.")
        return np.ascontiguousarray(raw, np.float32)
    samples = np.multiply(raw, 2.0 ** (1 - frame.format.bits), dtype=np.float32, order="C")
    return samples - np.float32(1) if raw.dtype.kind == "u" else samples


def _mix(channels: Floats) -> Floats:
    """The mean of the channels, or the loudest one where they are wired to cancel."""
    mix: Floats = channels.mean(0)
    powers = channels.var(1)
    # Unrelated channels add up to the sum of their powers, and opposed ones to far less.
    cancelled = mix.var() * len(channels) ** 2 < powers.sum() / 4
    return channels[powers.argmax()] if cancelled else mix


def _resample(blocks: Iterable[Floats], source: int, target: int) -> Iterator[Floats]:
    """The first and last samples are held for a moment, or a DC offset would click at both ends."""
    resampler = soxr.ResampleStream(source, target, 1)
    common = math.gcd(source, target)  # the hold is a whole number of samples at both rates
    steps = math.ceil(_FILTER_REACH * common / min(source, target))
    held_in, held_out = steps * source // common, steps * target // common
    skip, block = held_out, None
    for index, block in enumerate(blocks):
        for chunk in [block] if index else [np.full(held_in, block[0]), block]:
            out = resampler.resample_chunk(chunk)
            yield out[skip:]
            skip = max(0, skip - len(out))
    if block is not None:
        yield resampler.resample_chunk(np.full(held_in, block[-1]), last=True)[skip:-held_out]

"""Any audio or video file -> mono samples at a chosen rate, a block at a time."""

import os
import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby
from types import SimpleNamespace
from typing import IO, Self

import av
from av.container import InputContainer

from auricle.audio.convert import Block, check_layout, mono, resampled, to_floats
from auricle.audio.front_end import Floats
from auricle.errors import BadAudio, TooLarge

MAX_DURATION_S = 24 * 3600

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
_BLOCK_VALUES = 2**20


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

    _block_s = 8.0

    def __init__(
        self,
        file: IO[bytes],
        channel: int | None = None,
        max_duration_s: float = MAX_DURATION_S,
    ) -> None:
        self._max_duration_s = min(max_duration_s, MAX_DURATION_S)
        self.duration_s = 0.0
        self.damaged_packets = 0
        self._channel = channel
        self._container = self._open(file)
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
        return resampled(self.source(), sample_rate)

    def source(self) -> Iterator[Block]:
        # Files that were joined end to end can change rate or channels on the way.
        for (rate, layout, _), frames in groupby(self._frames(), _layout):
            check_layout(rate, layout.nb_channels)
            size = min(round(self._block_s * rate), _BLOCK_VALUES // layout.nb_channels)
            yield from ((rate, self._mono(frame)) for frame in _gather(frames, size))
        if self.duration_s == 0:
            raise BadAudio("The file has a header but no audio samples. Send the whole recording.")

    def _open(self, file: IO[bytes]) -> InputContainer:
        if file.seek(0, os.SEEK_END) == 0:
            raise BadAudio("The file is empty. Send a file that holds audio.")
        file.seek(0)
        try:
            return av.open(_Unnamed(file), "r", container_options=_OPTIONS)
        except (av.FFmpegError, UnicodeError) as error:
            file.seek(0)
            raise BadAudio(
                "The file is not audio in a known format, or its header is damaged: it starts "
                f"with {file.read(24)!r}. Send WAV, FLAC, MP3, Ogg, Opus, M4A, WebM or AIFF."
            ) from error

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
        return mono(_channels(frame), self._channel)


class Piped(Recording):
    """Live audio: it may not seek, comes in short blocks, and may go on for ever."""

    _block_s = 0.05

    def _open(self, file: IO[bytes]) -> InputContainer:
        # A recorder cannot know the length that its WAV header states.
        options = _OPTIONS | {"ignore_length": "1", "analyzeduration": "100000"}  # microseconds
        try:
            if file.seekable():  # a redirected file, which may have its index or tags at the end
                return av.open(_Unnamed(file), "r", container_options=_OPTIONS)
            with warnings.catch_warnings(action="ignore"):  # other formats have no such option
                return av.open(SimpleNamespace(read=file.read), "r", container_options=options)
        except (av.FFmpegError, UnicodeError) as error:
            raise BadAudio(
                "The input is not audio in a known format. For raw samples, give --sample-rate."
            ) from error

    def _check_duration(self, seconds: float) -> None:
        pass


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


def _channels(frame: av.AudioFrame) -> Floats:
    """[channels, samples]."""
    if frame.format.name == "s64":  # the one decoded type that PyAV makes no array of
        (frame,) = av.AudioResampler("flt").resample(frame)
    raw = frame.to_ndarray()
    if not frame.format.is_planar:
        raw = raw.reshape(frame.samples, -1).T
    return to_floats(raw)

"""An open file -> mono samples at a chosen rate, a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Self

import av
import numpy as np
from av.container import InputContainer

from auricle.api.inputs.arrays import check_layout
from auricle.audio.convert import Block, mono, resampled, to_floats
from auricle.audio.decode.container import Part, long_ogg_s, open_part, parts
from auricle.audio.decode.faults import Faults
from auricle.audio.decode.formats.plain_wav import Samples, plain_wav
from auricle.audio.decode.timeline import Piece
from auricle.audio.decode.track import Track
from auricle.audio.decode.view import View
from auricle.audio.front_end import Floats
from auricle.errors import BadAudio, TooLarge

MAX_DURATION_S = 24 * 3600

_BLOCK_VALUES = 2**20
# A gap takes no bytes, so a forged timestamp could make a day's work of a tiny file.
_FREE_GAPS_S, _GAPS_PER_AUDIO = 3600, 10
_NO_SAMPLES = (
    "The file has a header but no audio samples that can be read. Send the whole recording."
)


class Recording:
    """An open audio file. `duration_s` and `faults` grow as it is read."""

    _block_s = 8.0

    def __init__(
        self,
        file: IO[bytes],
        channel: int | None = None,
        max_duration_s: float = MAX_DURATION_S,
    ) -> None:
        self._max_duration_s = min(max_duration_s, MAX_DURATION_S)
        self.duration_s = 0.0
        self.faults = Faults()
        self._channel, self._live = channel, not file.seekable()
        self._container: InputContainer | None = None
        try:
            if not self._live:
                self._check_duration(long_ogg_s(file))
            found = parts(file, self.faults)
            try:
                rate, pieces = self._open(next(found))
            except (av.FFmpegError, UnicodeError, StopIteration) as error:
                raise self._unknown(file) from error
            self._pieces = chain(pieces, self._later_pieces(found))
            self.sample_rate: int = rate or self._first_rate()
        except BaseException:
            self._close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def blocks(self, sample_rate: int) -> Iterator[Floats]:
        return resampled(self.source(), sample_rate)

    def source(self) -> Iterator[Block]:
        owed_s = 0.0  # silence to add before the next block; if negative, audio to leave out
        for piece in _gather(self._pieces, self._block_s):
            if not isinstance(piece, Samples):
                owed_s += piece
                continue
            rate, samples = piece.sample_rate, mono(to_floats(piece.raw), self._channel)
            owed = round(owed_s * rate)
            if owed > 0:
                yield from self._silence(owed, rate)
            elif owed < 0:
                owed = max(owed, -len(samples))
                samples = samples[-owed:]
                self.faults.overlaps_s -= owed / rate
            owed_s -= owed / rate
            if len(samples):
                yield self._counted(samples, rate)
        if self.duration_s == 0:
            raise BadAudio(_NO_SAMPLES)

    def _open(self, part: Part) -> tuple[int, Iterator[Piece | Samples]]:
        """Its sample rate, or 0 if that is not known yet, and its audio."""
        self._close()
        if isinstance(part, View) and (wav := plain_wav(part)):
            self._check_duration(wav.stated_s)
            return wav.sample_rate, wav.pieces(_block_size(self._block_s, wav.sample_rate))
        self._container = open_part(part, live=self._live)
        track = Track(self._container, part, self.faults, self._live)
        self._check_duration(track.stated_s)
        return track.sample_rate, track.pieces()

    def _close(self) -> None:
        if self._container:
            self._container.close()

    def _unknown(self, file: IO[bytes]) -> BadAudio:
        file.seek(0)
        return BadAudio(
            "The file is not audio in a known format, or its header is damaged: it starts "
            f"with {file.read(24)!r}. Send WAV, FLAC, MP3, Ogg, Opus, M4A, WebM or AIFF."
        )

    def _later_pieces(self, later: Iterator[Part]) -> Iterator[Piece | Samples]:
        for part in later:
            try:
                _, pieces = self._open(part)
            except (av.FFmpegError, UnicodeError, BadAudio):
                self.faults.damaged_packets += 1
            else:
                yield from pieces

    def _first_rate(self) -> int:
        """For a track that starts too late for FFmpeg to have looked at it."""
        ahead = []
        for piece in self._pieces:
            ahead.append(piece)
            if isinstance(piece, av.AudioFrame | Samples):
                self._pieces = chain(ahead, self._pieces)
                return piece.sample_rate
        raise BadAudio(_NO_SAMPLES)

    def _silence(self, length: int, rate: int) -> Iterator[Block]:
        faults, gap_s = self.faults, length / rate
        audio_s = self.duration_s - faults.gaps_s
        if faults.gaps_s + gap_s > _FREE_GAPS_S + _GAPS_PER_AUDIO * audio_s:
            raise BadAudio(
                f"The file's timestamps leave {(faults.gaps_s + gap_s) / 3600:.3g} hours of gaps "
                f"around {audio_s:.0f} s of audio. Convert it to WAV or FLAC, which drops them."
            )
        self._check_duration(self.duration_s + gap_s)
        if not faults.gaps:
            faults.first_gap_s = self.duration_s
        faults.gaps += 1
        faults.gaps_s += gap_s
        size = _block_size(self._block_s, rate)
        for start in range(0, length, size):
            yield self._counted(np.zeros(min(size, length - start), np.float32), rate)

    def _counted(self, samples: Floats, rate: int) -> Block:
        self.duration_s += len(samples) / rate
        self._check_duration(self.duration_s)
        return rate, samples

    def _check_duration(self, seconds: float) -> None:
        if seconds > self._max_duration_s:
            raise TooLarge(
                f"The audio lasts longer than the limit of {self._max_duration_s / 3600:.3g} "
                "hours. Send it in parts."
            )


class Piped(Recording):
    """Live audio: it may not seek, comes in short blocks, and may go on for ever."""

    _block_s = 0.05

    def _unknown(self, file: IO[bytes]) -> BadAudio:
        return BadAudio(
            "The input is not audio in a known format. For raw samples, give --sample-rate."
        )

    def _check_duration(self, seconds: float) -> None:
        pass


def _block_size(block_s: float, rate: int, channels: int = 1) -> int:
    return min(round(block_s * rate), _BLOCK_VALUES // channels)


def _gather(pieces: Iterable[Piece | Samples], block_s: float) -> Iterator[Samples | float]:
    """Join a codec's small frames, so that numpy sees few large ones."""
    fifo, size = av.AudioFifo(), 0
    for piece in pieces:
        if not isinstance(piece, av.AudioFrame):
            yield from _drain(fifo)
            yield piece
            continue
        piece.pts = None  # the FIFO refuses gaps in timestamps
        try:
            fifo.write(piece)
        except ValueError:  # files that were joined can change rate or channels on the way
            yield from _drain(fifo)
            fifo, size = av.AudioFifo(), 0
            fifo.write(piece)
        if not size:
            rate, channels = piece.sample_rate, piece.layout.nb_channels
            check_layout(rate, channels)
            size = _block_size(block_s, rate, channels)
        while fifo.samples >= size and (block := fifo.read(size)):
            yield _samples(block)
    yield from _drain(fifo)


def _drain(fifo: av.AudioFifo) -> Iterator[Samples]:
    if block := fifo.read():
        yield _samples(block)


def _samples(frame: av.AudioFrame) -> Samples:
    if frame.format.name == "s64":  # the one decoded type that PyAV makes no array of
        (frame,) = av.AudioResampler("flt").resample(frame)
    raw = frame.to_ndarray()
    if not frame.format.is_planar:
        raw = raw.reshape(frame.samples, -1).T
    return Samples(frame.sample_rate, raw)

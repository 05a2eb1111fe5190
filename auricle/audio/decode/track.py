"""A container's audio track, decoded past any damage."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import av
from av.container import InputContainer

from auricle.audio.decode.container import Part, stated_s
from auricle.audio.decode.faults import Faults
from auricle.audio.decode.timeline import Piece, Stamped, Timeline
from auricle.audio.decode.view import View
from auricle.errors import BadAudio

_STAMPED = {"asf", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "mxf", "ogg"}
_BROADCAST = {"mpeg", "mpegts"}  # whose clocks may start afresh anywhere
_BARE = {"aac", "ac3", "eac3", "mp3"}  # frames end to end, with no timestamps
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_MOST_FAILURES = 1000  # in a row. After each, FFmpeg searches 64 kB or more for the next packet


class Track:
    """The one that a player would choose."""

    def __init__(self, container: InputContainer, part: Part, faults: Faults, live: bool) -> None:
        self._container, self._part, self._faults, self._live = container, part, faults, live
        self._format = container.format.name.partition(",")[0]
        tracks = container.streams.audio
        if not tracks:
            raise BadAudio("The file has no audio track. Send a file with sound in it.")
        self._stream = max(tracks, key=_preference) if len(tracks) > 1 else tracks[0]
        if self._stream.codec_context is None:
            raise BadAudio("The audio is in an unknown codec. Convert it to WAV or FLAC.")
        if len(tracks) > 1:
            faults.tracks, faults.track = len(tracks), tracks.index(self._stream) + 1
        # Starting threads costs more than a clip's decoding.
        self._stream.codec_context.thread_count = 1
        self.sample_rate: int = self._stream.codec_context.sample_rate  # 0 until it is decoded

    @property
    def stated_s(self) -> float:
        # A broadcast's is the last timestamp less the first, across any joins.
        return 0 if self._format in _BROADCAST else stated_s(self._container)

    def pieces(self) -> Iterator[Piece]:
        if self._format in _STAMPED:
            return self._by_timestamps()
        if self._format in _BARE and isinstance(self._part, View):
            return self._by_bytes(self._part)
        return (frame for packet in self._packets() for frame in self._decode(packet))

    def _by_timestamps(self) -> Iterator[Piece]:
        start = self._container.start_time
        # These count samples from 0, unless they were cut from a longer stream.
        counted = self._format in ("flac", "ogg") and not self._container.streams.video
        timeline = Timeline(
            None if counted or start is None else start / av.time_base,
            self._faults,
            exact=self._format == "flac",
            broadcast=self._format in _BROADCAST or self._live,
        )
        stamped = self._stamped(timeline)
        # Both look ahead, which would hold live audio back.
        if self._format == "ogg" and not self._live:
            return timeline.place(_from_page_ends(stamped))
        pieces = timeline.place(map(itemgetter(1), stamped))
        return _without_torn(pieces) if self._format == "flac" and not self._live else pieces

    def _stamped(self, timeline: Timeline) -> Iterator[tuple[int | None, Stamped]]:
        """Each frame, with its packet's place in the file."""
        pictures = self._container.streams.video[:1] if self._format in _BROADCAST else ()
        tick_s = float(self._stream.time_base or 0)
        for index, packet in enumerate(self._packets(*pictures)):
            if pictures and packet.stream_index == pictures[0].index:
                if packet.dts is not None:
                    timeline.saw_picture(packet.dts * tick_s)
                continue
            frames = self._decode(packet)
            if index == 0 and self._format == "flac" and packet.pts and frames:
                # Junk comes in one packet with the frames before it, and causes no error.
                plain = frames[0].samples * frames[0].layout.nb_channels * frames[0].format.bytes
                self._faults.damaged_packets += packet.size > 2 * plain
            for frame in frames:
                pts = frame.pts
                if self._format == "flac":  # a joined file counts at its own rate
                    tick_s = 1 / frame.sample_rate
                yield packet.pos, (None if pts is None else pts * tick_s, frame)

    def _by_bytes(self, view: View) -> Iterator[Piece]:
        """Bytes that hold no frame are taken to have lasted as long as as many that do."""
        good_s, good_bytes, end, last_size = 0.0, 0, 0, 0
        for packet in self._packets():
            frames = self._decode(packet)
            at, size = packet.pos, packet.size
            if frames and at is not None:
                # The MP3 decoder passes over zeros before a frame, and reports nothing.
                zeros = size - len(bytes(packet).lstrip(b"\0")) if size > 2 * last_size else 0
                skipped = at + zeros - end
                if good_bytes and skipped > 0 and not view.peek(end, 8).startswith(_TAGS):
                    yield skipped * good_s / good_bytes
                for frame in frames:
                    good_s += frame.samples / frame.sample_rate
                last_size, end = size - zeros, at + size
                good_bytes += last_size
            yield from frames

    def _packets(self, *others: av.VideoStream) -> Iterator["av.Packet[Any]"]:
        failures = 0
        while failures < _MOST_FAILURES:
            try:
                for packet in self._container.demux(self._stream, *others):
                    failures = 0
                    yield packet
                return
            except (av.FFmpegError, IndexError):  # IndexError: a stream the header did not list
                self._faults.damaged_packets += not failures
                failures += 1

    def _decode(self, packet: "av.Packet[Any]") -> list[av.AudioFrame]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            self._faults.damaged_packets += not bytes(packet).startswith(_TAGS)
            return []


def _preference(track: av.AudioStream) -> tuple[bool, bool, bool]:
    codec = track.codec_context
    default = bool(track.disposition & av.stream.Disposition.default)
    return codec is not None, default, codec is not None and codec.sample_rate > 0


def _from_page_ends(stamped: Iterator[tuple[int | None, Stamped]]) -> Iterator[Stamped]:
    """An Ogg page states when it ends. FFmpeg starts it where the last one ended, gap or no gap."""
    held: list[Stamped] = []
    for _, same in groupby(stamped, itemgetter(0)):
        page = [each for _, each in same]
        if (end_s := page[0][0]) is not None:
            at_s = end_s - sum(frame.samples / frame.sample_rate for _, frame in held)
            for index, (_, frame) in enumerate(held):
                held[index] = at_s, frame
                at_s += frame.samples / frame.sample_rate
        yield from held
        held = page
    yield from held


def _without_torn(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The FLAC frame in which damage starts can decode with no error, to loud noise."""
    held = next(pieces, None)
    if held is None:
        return
    for piece in pieces:
        if isinstance(piece, float) and isinstance(held, av.AudioFrame):
            held = held.samples / held.sample_rate
        yield held
        held = piece
    yield held

"""Opens a file with FFmpeg, as one container or as several in a row."""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

import av
from av.container import InputContainer

from auricle.audio.decode.faults import Faults
from auricle.audio.decode.formats import ogg
from auricle.audio.decode.formats.sizes import mended
from auricle.audio.decode.view import Sequential, View
from auricle.errors import BadAudio

# Only containers that hold their own audio. Playlists (hls, dash, concat) name other files and
# URLs, so they are left out, and no protocol is allowed for anything that still tries.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv"
)
_OPTIONS = {
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    # FFmpeg searches a 16-bit WAV for a hidden codec, which costs ten times its decoding.
    "max_probe_packets": "1",
}
# A recorder cannot know the length that its WAV header states.
_LIVE_OPTIONS = _OPTIONS | {"ignore_length": "1", "analyzeduration": "100000"}  # microseconds
_PIECE_BYTES = 2**15
_LARGE_BYTES = 2**18  # a smaller file is soon read to its end
_MP3_SYNCS = (b"\xff\xfb", b"\xff\xf3")  # MPEG-1 and -2, layer III

Part = View | Sequential


def parts(file: IO[bytes], faults: Faults) -> Iterator[Part]:
    """Most files are one part. Each is read to its end before the next is asked for."""
    size = file.seek(0, os.SEEK_END) if file.seekable() else None
    if size is not None:
        file.seek(0)
    head = b""
    while len(head) < len(ogg.MAGIC) and (more := file.read(len(ogg.MAGIC) - len(head))):
        head += more
    if not head:
        raise BadAudio("The file is empty. Send a file that holds audio.")
    pieces = chain([head], iter(partial(file.read, _PIECE_BYTES), b""))
    if head == ogg.MAGIC:
        return ogg.links(pieces, faults)
    return iter([Sequential(pieces)]) if size is None else mended(file, size, faults)


def long_ogg_s(file: IO[bytes]) -> float:
    """How long a large Ogg file says that it lasts, or else 0. A link cannot seek to its end."""
    whole = View(file, 0, file.seek(0, os.SEEK_END))
    if whole.size < _LARGE_BYTES or whole.peek(0, len(ogg.MAGIC)) != ogg.MAGIC:
        return 0
    try:
        with av.open(whole, "r", "ogg", container_options=_OPTIONS) as container:
            return stated_s(container)
    except (av.FFmpegError, UnicodeError):  # its links may be readable all the same
        return 0


def stated_s(container: InputContainer) -> float:
    """The least that a header says it lasts. Some durations count from 0, not the start."""
    return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base


def open_part(part: Part, *, live: bool) -> InputContainer:
    if live:
        with warnings.catch_warnings(action="ignore"):  # only WAV has ignore_length
            return av.open(part, "r", container_options=_LIVE_OPTIONS)
    known = _plain_format(part) if isinstance(part, View) else None
    container = av.open(part, "r", known, container_options=_OPTIONS)
    if container.format.name == "aac" and isinstance(part, View):
        # Its parser hides where packets are in the file, which is how damage is measured.
        container.close()
        part.seek(0, os.SEEK_SET)
        return av.open(part, "r", container_options=_OPTIONS | {"fflags": "+noparse"})
    return container


def _plain_format(view: View) -> str | None:
    """The commonest, by their first bytes. It spares FFmpeg trying each format that it knows."""
    head = view.peek(0, 12)
    if tagged := head.startswith(b"ID3"):  # its size has seven bits to a byte
        size = sum(byte << 7 * (3 - index) for index, byte in enumerate(head[6:10]))
        head = view.peek(10 + size, 12)
    if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
        return "wav"
    if head.startswith(b"fLaC"):
        return "flac"
    return "mp3" if tagged and head[:2] in _MP3_SYNCS else None  # raw samples can start so too

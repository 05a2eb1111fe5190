"""Mends the sizes in WAV, RF64, Wave64, AIFF and CAF headers.

A recorder writes them last, so one that died leaves zero, or an old size, before all its audio.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Literal

from auricle.audio.decode.faults import Faults
from auricle.audio.decode.view import View

_MOST_CHUNKS = 256
_SLACK = 512  # bytes after a stated end that are too few to be worth calling audio
_TAIL = 2**16  # bytes at a file's end that are searched for chunks
_METADATA = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"guan", b"smpl", b"wamd")
_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4", b"APET")  # taggers append these with no chunk around them
_ID3V1_BYTES = 128


@dataclass(frozen=True)
class _Form:
    order: Literal["little", "big"]
    first: int = 12  # where the chunks start
    name_bytes: int = 4
    size_bytes: int = 4
    align: int = 2
    counted: int = 0  # the bytes of a chunk's own header that its size includes
    audio: bytes = b"data"
    preamble: int = 0  # the bytes in the audio chunk before its samples

    @property
    def header(self) -> int:
        return self.name_bytes + self.size_bytes

    def pack(self, size: int) -> bytes:
        return min(size, 256**self.size_bytes - 1).to_bytes(self.size_bytes, self.order)


_FORMS = {
    b"RIFF": _Form("little"),
    b"RF64": _Form("little"),
    b"BW64": _Form("little"),
    b"RIFX": _Form("big"),
    b"FORM": _Form("big", audio=b"SSND", preamble=8),
    b"riff": _Form("little", first=40, name_bytes=16, size_bytes=8, align=8, counted=24),
    b"caff": _Form("big", first=8, size_bytes=8, align=1, preamble=4),
}
_RF64_SIZE_AT = 28  # of the audio, in the ds64 chunk


def mended(file: IO[bytes], size: int, faults: Faults) -> Iterator[View]:
    """The file as it should have been written. WAVs that were joined come one by one."""
    start = 0
    while True:
        view = View(file, start, size)
        magic = view.peek(0, 4)
        form = _FORMS.get(magic)
        audio = _audio_chunk(view, form) if form else None
        if not form or not audio:
            yield view
            return
        first, end = audio
        wide = magic in (b"RF64", b"BW64")
        if wide:
            end = first + int.from_bytes(view.peek(_RF64_SIZE_AT, 8), "little")

        if end > view.size:  # cut off, or written to a pipe
            yield View(file, start, start + _last_sample(view, form, first))
            return
        empty = end <= first + form.preamble
        if _ends_at(view, form, end, empty):
            following = _chunks(view, form, end + -end % form.align)
            joined = next((at - form.header for name, at, _ in following if name == magic), None)
            yield View(file, start, start + joined) if joined else view
            if not joined:
                return
            start += joined
            continue

        faults.stale_header |= not empty
        end = _last_sample(view, form, first)
        patches = {first - form.size_bytes: form.pack(end - first + form.counted)}
        if wide:
            patches = {_RF64_SIZE_AT: (end - first).to_bytes(8, "little")}
        elif magic != b"caff":  # which alone states no size for the whole
            patches[form.name_bytes] = form.pack(end - form.header + form.counted)
        yield View(file, start, start + end, patches)
        return


def wav_chunks(view: View) -> Iterator[tuple[bytes, int, int]]:
    """As `_chunks`, for a RIFF WAV. Any other file has none."""
    head, form = view.peek(0, 12), _FORMS[b"RIFF"]
    if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
        yield from _chunks(view, form, form.first)


def _chunks(view: View, form: _Form, at: int) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and where its body starts and ends."""
    for _ in range(_MOST_CHUNKS):
        header = view.peek(at, form.header)
        if len(header) < form.header:
            return
        size = int.from_bytes(header[form.name_bytes :], form.order)
        first = at + form.header
        end = first + max(size - form.counted, 0)
        yield header[:4], first, end
        at = end + -end % form.align


def _audio_chunk(view: View, form: _Form) -> tuple[int, int] | None:
    chunks = _chunks(view, form, form.first)
    return next(((first, end) for name, first, end in chunks if name == form.audio), None)


def _ends_at(view: View, form: _Form, end: int, empty: bool) -> bool:
    """Whether what follows the audio's stated end is anything but more audio."""
    if not empty and view.size - end < _SLACK:
        return True
    # Some writers leave out the padding after an odd size.
    if any(_is_metadata(view, form, at) for at in {end, end + -end % form.align}):
        return True
    blocks = (view.peek(at, _TAIL) for at in range(end, view.size, _TAIL))
    return not empty and all(block.count(0) == len(block) for block in blocks)  # reserved space


def _is_metadata(view: View, form: _Form, at: int) -> bool:
    for name, _, end in _chunks(view, form, at):
        if name in _METADATA or name in _TAGS or name in _FORMS:
            return True
        if not (name.isascii() and name.decode().isprintable()) or end > view.size:
            return False
        if view.size - end < _SLACK or not any(view.peek(end, _SLACK)):
            return True
    return False


def _last_sample(view: View, form: _Form, first: int) -> int:
    """Where audio of no stated size ends: at the chunks that run to the file's end, if any do."""
    end = view.size
    if end - _ID3V1_BYTES >= first and view.peek(end - _ID3V1_BYTES, 3) == b"TAG":
        end -= _ID3V1_BYTES
    start = max(first, end - _TAIL)
    tail = view.peek(start, end - start)
    found = (start + at for name in _METADATA if (at := tail.rfind(name)) >= 0)
    for at in sorted(found, reverse=True):
        chunk = next(_chunks(view, form, at), None)
        if chunk and 0 <= end - chunk[2] < form.align:
            end = at
    return end

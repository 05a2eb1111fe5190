"""Cuts a chained Ogg into its links. FFmpeg stops at one whose rate or channels differ."""

from collections.abc import Iterator
from itertools import groupby

from auricle.audio.decode.faults import Faults
from auricle.audio.decode.view import Sequential

MAGIC = b"OggS\0"
_HEADER = 27  # bytes, of which the last is the length of the table of sizes that follows
_FLAGS, _BEGINS = 5, 2


def links(pieces: Iterator[bytes], faults: Faults) -> Iterator[Sequential]:
    """A link opens with the first page of each of its streams. Read each before the next."""
    count, opening = 0, False

    def link(page: bytes) -> int:
        nonlocal count, opening
        begins = bool(page[_FLAGS] & _BEGINS)
        count += begins and not opening
        opening = begins
        return count

    for _, pages in groupby(_pages(pieces, faults), link):
        yield Sequential(pages)


def _pages(pieces: Iterator[bytes], faults: Faults) -> Iterator[bytes]:
    """Without what lies between them, as FFmpeg looks only so far for the next."""
    held, skipped = bytearray(), False

    def holds(size: int) -> bool:
        while len(held) < size and (piece := next(pieces, None)):
            held.extend(piece)
        return len(held) >= size

    while holds(_HEADER):
        if not held.startswith(MAGIC):
            at = held.find(MAGIC)
            del held[: at if at > 0 else -len(MAGIC)]
            skipped = True
            continue
        holds(body := _HEADER + held[_HEADER - 1])
        holds(size := body + sum(held[_HEADER:body]))
        if (at := held.find(MAGIC, 1, size)) > 0:  # the page was cut short, and another follows
            del held[:at]
            skipped = True
            continue
        faults.damaged_packets += skipped and not held[_FLAGS] & _BEGINS  # else it was a tag
        skipped = False
        yield bytes(held[:size])
        del held[:size]

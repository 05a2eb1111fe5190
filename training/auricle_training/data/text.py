"""Reads a text file."""

from pathlib import Path

import webencodings  # type: ignore[import-untyped]

from auricle.errors import BadData


def read_text(path: Path) -> str:
    try:
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadData(
            f"{path}, line {line}: the byte 0x{error.object[error.start]:02X} is not UTF-8 text. "
            'Save the file as UTF-8 (in Excel, "CSV UTF-8" or .xlsx).'
        ) from None
    return text


def glance(path: Path) -> str:
    """The start of a file, to tell labels from a read-me, which need not be valid text."""
    with path.open("rb") as file:
        return str(webencodings.decode(file.read(4096), "utf-8")[0])

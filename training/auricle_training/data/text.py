"""Reads a text file."""

import logging
from pathlib import Path

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file


def read_text(path: Path) -> str:
    """Excel's plain CSV, and Raven on Windows, are in Windows-1252."""
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    return text.unicode_markup or ""

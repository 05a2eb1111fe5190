"""Reads times as people write them: 90.5, 90,5 and 1:30.5."""

import re
import unicodedata
from collections.abc import Iterable

from auricle.errors import BadData

NUMBER = re.compile(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?)")
CLOCK = re.compile(r"(?:0 days )?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{10}")
SECONDS = re.compile(r"\s*(s|secs?|seconds?)$")
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # or three decimals
GROUPED = re.compile(r"[1-9]\d{0,2}([., ])\d{3}(?!\1)[.,]\d+")  # 1,200.5 or 1.200,5


class TimeReader:
    """Sees all of a file's times first, since only the others can tell what 1,250 means."""

    def __init__(self, values: Iterable[str]) -> None:
        numbers = (_number(value) for value in values)
        clear = "".join(number for number in numbers if not THOUSANDS.fullmatch(number))
        self._decimal_mark = "," if "," in clear and "." not in clear else "."

    def seconds(self, value: str, where: str, unit_s: float = 1) -> float:
        if clock := CLOCK.fullmatch(value):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return round(hours * 3600 + minutes * 60 + seconds, 6)
        text = _number(value)
        if not (number := NUMBER.fullmatch(text)):
            raise BadData(
                f"{where}: {value!r} is not a time in the recording. "
                "Write the seconds from its start, such as 90.5, or 1:30.5."
            )
        if THOUSANDS.fullmatch(text) and self._decimal_mark not in text:
            whole, rest = re.split("[.,]", text)
            raise BadData(
                f"{where}: {value!r} could be a little over {whole} or {whole}{rest}. "
                "Write every time with a decimal point and no thousands separator."
            )
        scale = 1 if SECONDS.search(value) else unit_s
        return round(float(number[1].replace(",", ".")) * scale, 6)


def is_time(value: str) -> bool:
    return bool(CLOCK.fullmatch(value) or NUMBER.fullmatch(_number(value)))


def is_date(value: str) -> bool:
    """A moment in the calendar, written out or as the time since 1970."""
    return bool(DATE.match(value))


def _number(value: str) -> str:
    text = SECONDS.sub("", unicodedata.normalize("NFKC", value))
    return text.replace(grouped[1], "") if (grouped := GROUPED.fullmatch(text)) else text

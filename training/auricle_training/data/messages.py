"""Words for the notes and errors that every layout shares."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from auricle.errors import BadData


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[object], limit: int = 5) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def left_out(files: Sequence[Path], root: Path, why: str) -> list[str]:
    if not files:
        return []
    names = some(file.relative_to(root).as_posix() for file in files)
    return [f"Left out {count(len(files), 'file')} ({why}): {names}."]


def require_none_missing(missing: Sequence[str], advice: str = "") -> None:
    if missing:
        raise BadData(
            f"Cannot find {count(len(missing), 'audio file')}. Restore each one, correct its name "
            "or remove its line:\n  " + "\n  ".join(missing) + advice
        )

"""How a run speaks to its user. This one stays silent; the command supplies one that prints."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Progress:
    def say(self, message: str) -> None:
        """One line of plain text."""

    def track(self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        """Pass the items through, showing how many are left."""
        return items

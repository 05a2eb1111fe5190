"""Hears of other processes' writes to a remote store, at a cost that no number of tasks raises."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from auricle.errors import StoreError, Unavailable
from auricle.store.change_feed import ChangeFeed
from auricle.store.poll import Poll

SURVEY_S = 300  # finds the write of a process that died before it posted its notice
_AT_START, _AT_ONCE = 32, 8

_log = logging.getLogger("auricle")


class Follower:
    """Calls `refresh` for each task that is `behind`, and from then on for each that changes."""

    def __init__(
        self, feed: ChangeFeed, behind: Callable[[], Iterable[str]], refresh: Callable[[str], None]
    ) -> None:
        self._feed, self._behind, self._refresh = feed, behind, refresh
        self._heard = feed.last()  # first, so that a write during what follows is not missed
        self._due: set[str] = set()
        with ThreadPoolExecutor(_AT_START) as threads:
            list(threads.map(self._catch_up, behind()))
        # Not on the poll's thread: a new version may have a graph to compile.
        self._threads = ThreadPoolExecutor(_AT_ONCE, "auricle-follow")
        self._polls = [
            Poll("store's notices", self._hear),
            Poll("store's list of logs", self._survey, SURVEY_S),
        ]

    @property
    def age_s(self) -> float:
        return self._polls[0].age_s

    def stop(self) -> None:
        for poll in self._polls:
            poll.stop()
        self._threads.shutdown(cancel_futures=True)

    def _hear(self) -> None:
        for number, task in self._feed.after(self._heard):
            self._heard = number
            if task:
                self._threads.submit(self._try, task)
        for _ in range(len(self._due)):
            self._threads.submit(self._try, self._due.pop())

    def _survey(self) -> None:
        self._due.update(self._behind())

    def _try(self, task: str) -> None:
        try:
            self._catch_up(task)
        except Unavailable:
            self._due.add(task)
        except Exception:  # nobody waits for this thread, so nobody else would see it
            _log.exception("Changes to the task %s cannot be read.", task)

    def _catch_up(self, task: str) -> None:
        try:
            self._refresh(task)
        except StoreError as error:
            _log.error("The task %s cannot be served. %s", task, error)

"""Bounded, thread-safe caches of things that are slow to make."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Protocol
from weakref import WeakValueDictionary


class Prepared(Protocol):
    """A graph that is ready to run."""

    nbytes: int


class Cache[V]:
    """Drops the least recently used first. Whoever still holds a dropped value can go on using it.

    Callers that want the same missing key share one load, and other keys do not wait for it.
    """

    def __init__(self, capacity: int, size: Callable[[V], int] = lambda _: 1) -> None:
        self.used = self.hits = self.misses = self.evictions = 0
        self._capacity, self._size = capacity, size
        self._values: OrderedDict[Hashable, V] = OrderedDict()
        self._loading: dict[Hashable, Future[V]] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def values(self) -> list[V]:
        with self._lock:
            return list(self._values.values())

    def find(self, key: Hashable) -> V | None:
        """The value if it is there. This does not count as a use."""
        return self._values.get(key)

    def get(self, key: Hashable, load: Callable[[], V]) -> V:
        with self._lock:
            if key in self._values:
                self.hits += 1
                self._values.move_to_end(key)
                return self._values[key]
            self.misses += 1
            mine = key not in self._loading
            future = self._loading.setdefault(key, Future())
        if mine:
            try:
                future.set_result(self._keep(key, load()))
            except BaseException as error:
                future.set_exception(error)
            finally:
                with self._lock:
                    del self._loading[key]
        return future.result()

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if key in self._values:
                self.used -= self._size(self._values.pop(key))

    def _keep(self, key: Hashable, value: V) -> V:
        with self._lock:
            self._values[key] = value
            self.used += self._size(value)
            while self.used > self._capacity and len(self._values) > 1:
                self.used -= self._size(self._values.popitem(last=False)[1])
                self.evictions += 1
        return value


class GraphCache[P: Prepared](Cache[P]):
    """A device's graphs, within a number of bytes. One that is still held is never made again."""

    def __init__(self, capacity: int, size: Callable[[P], int] = lambda x: x.nbytes) -> None:
        super().__init__(capacity, size)
        self.loads = self.reloads = 0
        self._held: WeakValueDictionary[Hashable, P] = WeakValueDictionary()
        self._loaded_before: set[Hashable] = set()

    def get(self, key: Hashable, load: Callable[[], P]) -> P:
        return super().get(key, lambda: self._held.get(key) or self._counted(key, load()))

    def _counted(self, key: Hashable, prepared: P) -> P:
        with self._lock:
            self._held[key] = prepared
            self.loads += 1
            self.reloads += key in self._loaded_before
            self._loaded_before.add(key)
        return prepared

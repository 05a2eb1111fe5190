import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from auricle.engine.cache import Cache, GraphCache


def test_the_least_recently_used_goes_first():
    cache, loads = Cache(4, len), []
    for key in ["aa", "bb", "aa", "cc", "aa", "bb"]:
        assert cache.get(key, lambda key=key: loads.append(key) or key) == key
    assert loads == ["aa", "bb", "cc", "bb"]
    assert cache.used == 4


def test_a_value_larger_than_the_cache_is_kept_alone():
    cache = Cache(4, len)
    cache.get("small", lambda: "x")
    cache.get("large", lambda: "x" * 9)
    assert cache.get("large", pytest.fail) == "x" * 9
    assert cache.used == 9


def test_a_failed_load_is_tried_again():
    cache = Cache(1)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: 1) == 1


def test_callers_share_one_load_and_other_keys_do_not_wait_for_it():
    cache, started, release = Cache(2), threading.Event(), threading.Event()

    def load():
        started.set()
        assert release.wait(30)
        return object()

    with ThreadPoolExecutor(8) as threads:
        calls = [threads.submit(cache.get, "slow", load) for _ in range(8)]
        started.wait()
        assert cache.get("other", lambda: 1) == 1
        release.set()
    assert len({call.result() for call in calls}) == 1


class Graph:
    nbytes = 3


def test_graphs_are_bounded_by_bytes_and_reloads_are_counted():
    cache = GraphCache(7)
    for key in "abab":
        cache.get(key, Graph)
    assert (cache.used, cache.loads, cache.reloads) == (6, 2, 0)
    for key in "ca":
        cache.get(key, Graph)
    assert (cache.used, cache.loads, cache.reloads) == (6, 4, 1)


def test_a_dropped_graph_that_a_request_holds_is_not_made_again():
    cache = GraphCache(3)
    held = cache.get("a", Graph)
    cache.get("b", Graph)
    assert "a" not in cache and cache.get("a", pytest.fail) is held

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from auricle.engine import turns
from auricle.engine.scheduler import Scheduler
from auricle.engine.ticket import SHORT_WINDOWS, Ticket
from auricle.errors import Abandoned, Busy
from tests.servers import wait_until


def queued(jobs, max_batch):
    """Queue the jobs in order behind a pass. Returns the passes that follow, and the calls."""
    passes, release = [], threading.Event()

    def run(key, rows):
        passes.append((key, list(rows)))
        assert release.wait(30)
        return [12 // row for row in rows]

    scheduler, calls = Scheduler(run, 1, max_batch), []
    with ThreadPoolExecutor(len(jobs) + 1) as threads:
        threads.submit(scheduler.submit, "first", [1])
        wait_until(lambda: passes)
        for job in jobs:
            calls.append(threads.submit(scheduler.submit, *job))
            wait_until(lambda: scheduler.waiting == len(calls))
        release.set()
    return passes[1:], calls


def test_the_oldest_job_goes_first_and_takes_along_what_fits_with_its_key():
    passes, calls = queued([("a", [1]), ("b", [2]), ("a", [3, 4]), ("a", [6])], max_batch=3)
    assert passes == [("a", [1, 3, 4]), ("b", [2]), ("a", [6])]
    assert [call.result() for call in calls] == [[12], [6], [4, 3], [2]]


def test_a_failed_pass_fails_its_own_jobs_and_frees_the_lane():
    _, calls = queued([("a", [0]), ("a", [1]), ("b", [2])], max_batch=2)
    assert [type(call.exception()) for call in calls[:2]] == [ZeroDivisionError] * 2
    assert calls[2].result() == [6]


@pytest.mark.parametrize("lanes", [1, 3])
def test_under_load_each_caller_gets_its_own_rows_within_the_limits(lanes):
    free = threading.Semaphore(lanes)

    def run(key, rows):
        assert len(rows) <= 4 and free.acquire(blocking=False)
        time.sleep(0.0005)
        free.release()
        return [(key, row) for row in rows]

    scheduler = Scheduler(run, lanes, 4)
    with ThreadPoolExecutor(16) as threads:
        results = list(threads.map(lambda i: scheduler.submit(i % 3, [i, -i]), range(400)))
    assert results == [[(i % 3, i), (i % 3, -i)] for i in range(400)]


def test_ctrl_c_in_a_waiting_caller_does_not_lose_the_lane():
    started, release = threading.Event(), threading.Event()

    def run(key, rows):
        started.set()
        if key == "first":
            wait_until(lambda: scheduler.waiting)
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            assert release.wait(30)
        return rows

    scheduler = Scheduler(run, 1, 1)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=scheduler.submit, args=("first", [1])).start()
    started.wait()
    with pytest.raises(KeyboardInterrupt):
        scheduler.submit("interrupted", [2])
    signal.signal(signal.SIGUSR1, before)
    release.set()
    later = threading.Thread(target=scheduler.submit, args=("later", [3]), daemon=True)
    later.start()
    later.join(5)
    assert not later.is_alive()


def test_a_quiet_task_does_not_wait_behind_a_busy_ones_queue():
    jobs = [("key", [row], Ticket("busy")) for row in (1, 2, 3, 4)] + [
        ("key", [6], Ticket("quiet"))
    ]
    passes, _ = queued(jobs, max_batch=1)
    assert [row for _, (row,) in passes] == [1, 6, 2, 3, 4]


def test_tasks_share_the_time_and_not_the_number_of_passes():
    passes = []

    def run(key, rows):
        passes.append(key)
        if key == "slow":
            wait_until(lambda: scheduler.waiting == 12 or passes.count("slow") > 1)
            time.sleep(0.3 * (len(passes) == 1))
        return rows

    scheduler = Scheduler(run, 1, 1)
    with ThreadPoolExecutor(13) as threads:
        for task in ["slow"] * 3 + ["quick"] * 10:
            threads.submit(scheduler.submit, task, [1], Ticket(task))
            wait_until(lambda: passes)
    assert passes == ["slow", *["quick"] * 10, "slow", "slow"]


def test_a_job_whose_caller_left_runs_no_pass():
    passes, calls = queued([("a", [1], Ticket(abandoned=True)), ("a", [2])], max_batch=2)
    assert passes == [("a", [2])] and isinstance(calls[0].exception(), Abandoned)


def test_spare_work_runs_only_while_every_lane_is_free():
    def run(key, rows):
        if key == "request":
            assert scheduler.idle_s == 0
            with pytest.raises(Busy):
                scheduler.submit("spare", [2], Ticket(spare=True))
        return rows

    scheduler = Scheduler(run, 2, 1)
    assert scheduler.submit("request", [1]) == [1]
    assert scheduler.submit("spare", [2], Ticket(spare=True)) == [2]


def test_a_short_request_starts_beside_a_long_ones_pass_and_is_then_left_room():
    entered, release, passes = threading.Event(), threading.Event(), []

    def run(key, rows, aside=False):
        passes.append((key, aside))
        if key == "long":
            entered.set()
            assert release.wait(30)
        return rows

    scheduler = Scheduler(run, 1, 1, run_aside=partial(run, aside=True))
    with ThreadPoolExecutor(2) as threads:
        for _ in range(2):
            threads.submit(scheduler.submit, "long", [1], Ticket(large=True))
        assert entered.wait(30)
        assert scheduler.submit("short", [2]) == [2]
        release.set()
    assert passes == [("long", False), ("short", False), ("long", True)]


def test_long_requests_decode_in_turns_and_a_short_one_does_not_wait(monkeypatch):
    monkeypatch.setattr(turns, "_LAPSE_S", 60)
    scheduler, decoding, release = Scheduler(None, 1, 1), [], threading.Event()

    def decode(name, count, ticket):
        def windows():
            yield from range(count)
            decoding.append(name)
            assert name == "short" or release.wait(30)

        return len(list(scheduler.decoding(windows(), ticket)))

    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(decode, "first", SHORT_WINDOWS + 1, Ticket())
        wait_until(lambda: decoding)
        second = threads.submit(decode, "second", SHORT_WINDOWS + 1, ticket := Ticket())
        wait_until(lambda: ticket.long)
        assert decode("short", 1, Ticket()) == 1
        time.sleep(0.05)
        assert decoding == ["first", "short"]
        release.set()
    assert first.result() == second.result() == SHORT_WINDOWS + 1


def test_long_work_gives_way_to_short_work_and_still_gets_its_share():
    places = turns.Turns(1, short := turns.ShortWork())
    with short.step(Ticket()):
        start = time.monotonic()
        places.take()
        time.sleep(0.02)
        places.end()
        places.take()
    assert time.monotonic() - start >= 0.02 / turns.LONG_SHARE


def test_a_failed_requests_turn_may_end_wherever_the_garbage_collector_runs():
    places, collected = turns.Turns(1, short := turns.ShortWork()), threading.Event()

    class Collecting(Ticket):
        @property
        def long(self):
            if threading.current_thread() is counting:
                threading.Thread(target=places.take, daemon=True).start()
                time.sleep(0.1)
                places.end()  # as closing its `decoding` does
                collected.set()
            return False

    with short.step(Collecting()):
        counting = threading.Thread(target=short.expected, daemon=True)
    counting.start()
    assert collected.wait(5)


def test_a_rows_time_is_from_full_batches():
    scheduler = Scheduler(lambda key, rows: time.sleep(0.04) or rows, 2, 2)
    scheduler.submit("key", [1])
    assert not scheduler.row_times("key")
    scheduler.submit("key", [1, 2])
    (seconds,) = scheduler.row_times("key")
    assert seconds >= 0.04 / 4

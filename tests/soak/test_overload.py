import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from tests.makers import noise, random_task, wav

QUEUE = 16  # of `own_server`
# Much work in few bytes, so that ten times the load is within what one client can send.
LONG, SHORT = wav(noise(30, 2000), 2000), wav(noise(1))


def test_ten_times_the_load_gets_200_or_429_and_leaves_no_trace(soak, own_server, admin, backbone):
    def post(task="busy", clip=LONG):
        start = time.perf_counter()
        with closing(HTTPConnection(own_server.url.removeprefix("http://"), timeout=120)) as http:
            try:
                http.request("POST", f"/classify?task={task}", clip)
                (response := http.getresponse()).read()
            except OSError as error:
                return error, 0
        return response.status, time.perf_counter() - start

    for seed, task in enumerate(["busy", "quiet"]):
        admin.publish(random_task(backbone, task, seed).to_bytes())
    with ThreadPoolExecutor(256) as threads:
        start, rounds = time.perf_counter(), soak.size(1, 8)
        for _ in range(rounds):
            assert {status for status, _ in threads.map(post, ["busy"] * 8)} == {200}
        each_s = (time.perf_counter() - start) / rounds / 8
        before_mb, start = soak.memory_mb(own_server), time.perf_counter()
        busy, quiet, peak_mb = [], [], 0
        for sent in range(soak.size(100, round(20 * 10 / each_s))):
            time.sleep(max(0, start + sent * each_s / 10 - time.perf_counter()))
            busy.append(threads.submit(post))
            if sent % soak.size(50, 100) == 49:
                quiet.append(threads.submit(post, "quiet", SHORT))
                peak_mb = max(peak_mb, soak.memory_mb(own_server))
        offered = len(busy) / (time.perf_counter() - start) * each_s
        busy, quiet = ([call.result() for call in calls] for calls in (busy, quiet))

    odd = [status for status, _ in busy if status not in (200, 429)]
    soak.none(f"replies other than 200 or 429 at {offered:.1f} times the load", odd, len(busy))
    soak.none("refusals of a quiet task", [s for s, _ in quiet if s != 200], len(quiet))
    status, after_s = post()
    assert status == 200
    soak.bar("shortfall of the load from 10 times", 10 - offered, 0.5)
    soak.bar("slowest reply, s", max(s for _, s in busy), 3 * QUEUE * each_s)
    soak.bar("slowest 429, s", max((s for status, s in busy if status == 429), default=0), 1)
    soak.bar("slowest reply to a quiet task, s", max(s for _, s in quiet), 1)
    soak.bar(f"memory growth from {before_mb:.0f} MB, %", (peak_mb / before_mb - 1) * 100, 25)
    soak.bar("the next request's time, s", after_s, 3 * each_s)

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from auricle.client.client import Client
from auricle.local import Local
from auricle.model.profile import PROFILES
from tests.makers import noise, random_task, scores, tone, wav
from tests.servers import wait_until

CLIENTS = 8
KINDS = 7  # of weights: version N has those of N % KINDS
CLIP = wav(np.r_[tone(440), tone(2000), tone(5000)])  # a swap can fall between its windows


def test_swaps_under_load_fail_nothing_and_leave_nothing(
    soak, own_server, admin, backbone, tmp_path
):
    swaps = soak.size(20, 1000)
    tasks = [random_task(backbone, "t", seed) for seed in range(KINDS)]
    reference = Local(tmp_path / "reference", backbone=str(backbone.folder))
    expected = [
        scores(reference.classify(CLIP, reference.publish(t.to_bytes()).task)) for t in tasks
    ]
    assert min(np.abs(a - b).max() for i, a in enumerate(expected) for b in expected[:i]) > 0.01
    replies, failures, stop, live = [], [], threading.Event(), 0

    def ask():
        with Client(own_server.url, retries=0) as client:
            while not stop.is_set():
                oldest_allowed, start = live, time.perf_counter()
                try:
                    reply = client.classify(CLIP, "t")
                except Exception as error:
                    failures.append(error)
                else:
                    seconds = time.perf_counter() - start
                    replies.append((oldest_allowed, reply.version, scores(reply), seconds))

    def publish():
        nonlocal live
        task = tasks[(live + 1) % KINDS]
        unique = task.manifest.model_copy(update={"task": f"t{live}"})  # no cache has its digest
        live = admin.publish(replace(task, manifest=unique).to_bytes(), "t").version
        if live % 50 == 0:
            admin.prune("t", keep=0)

    def p99_over(rounds, step):
        """Every client is answered about once in a round."""
        first = len(replies)
        for _ in range(rounds):
            enough = len(replies) + CLIENTS
            step()
            wait_until(lambda enough=enough: failures or len(replies) >= enough)
        return np.percentile([reply[-1] for reply in replies[first:]], 99) * 1000

    publish()
    with ThreadPoolExecutor(CLIENTS) as threads:
        try:
            for _ in range(CLIENTS):
                threads.submit(ask)
            p99_over(swaps // 10, publish)
            steady_ms, warm_mb = p99_over(swaps // 4, lambda: None), soak.memory_mb(own_server)
            swapping_ms, end_mb = p99_over(swaps, publish), soak.memory_mb(own_server)
        finally:
            stop.set()

    soak.none(f"failed requests over {swaps} swaps", failures, len(replies))
    soak.none("stale replies", [r for r in replies if r[1] < r[0]], len(replies))
    mixed = [r for r in replies if not np.allclose(r[2], expected[r[1] % KINDS], atol=1e-4)]
    soak.none("replies unlike the version that they name", mixed, len(replies))
    soak.bar(f"memory growth from {warm_mb:.0f} MB, %", (end_mb / warm_mb - 1) * 100, 5)
    soak.bar(
        f"p99, as a multiple of {steady_ms:.0f} ms with no swaps", swapping_ms / steady_ms, 1.5
    )


def test_a_clip_scores_the_same_alone_and_in_any_company(soak, admin, backbone):
    forms = [{}, {}, {"kind": "linear"}, {"output": "sigmoid"}]
    forms += soak.size([], [{"profile": PROFILES["paper"]}])
    tasks = [
        admin.publish(random_task(backbone, f"t{seed}", seed, **form).to_bytes()).task
        for seed, form in enumerate(forms)
    ]
    clips = [wav(tone(300)), wav(noise(0.4)), wav(noise(2.5, seed=1)), wav(tone(3000, 4))]
    calls = [(clip, task) for clip in clips for task in tasks]
    alone = [scores(admin.classify(*call)) for call in calls]
    order = np.random.default_rng(0).integers(len(calls), size=soak.size(60, 2000))
    with ThreadPoolExecutor(CLIENTS) as threads:
        gaps = list(
            threads.map(lambda i: np.abs(scores(admin.classify(*calls[i])) - alone[i]).max(), order)
        )
    soak.none("scores that moved by over 0.001", [gap for gap in gaps if gap > 1e-3], len(gaps))

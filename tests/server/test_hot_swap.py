import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from auricle.client.client import Client
from auricle.errors import BadTaskFile
from auricle.local import Local
from tests.makers import random_task, scores, tone, wav
from tests.servers import TOKEN, Server, wait_until

CLIP = wav(np.r_[tone(440), tone(2000), tone(5000)])  # a swap can fall between its windows
VERSIONS = 12


def test_publishing_under_load_fails_no_request_and_mixes_no_versions(backbone, tmp_path):
    files = [random_task(backbone, seed=seed).to_bytes() for seed in range(VERSIONS + 1)]
    reference = Local(tmp_path / "reference", backbone=str(backbone.folder))
    expected = [scores(reference.classify(CLIP, reference.publish(f).task)) for f in files]
    assert not any(np.allclose(a, b, atol=1e-2) for a, b in combinations(expected, 2))
    replies, stop, published = [], threading.Event(), 1

    def ask(task):
        with Client(server.url, retries=0) as client:
            while not stop.is_set():
                oldest_allowed = published
                replies.append((oldest_allowed, client.classify(CLIP, task)))

    def answered():
        failed = any(asker.done() for asker in askers)
        return failed or any(r.task == "swapped" and sent == published for sent, r in replies)

    # A cache this small also drops adapters while requests are using them.
    flags = "--backbone", backbone.folder, "--cache-mb", 1
    with Server(tmp_path / "store", *flags) as server, ThreadPoolExecutor(6) as threads:
        admin = Client(server.url, token=TOKEN)
        admin.publish(files[0], "steady")
        admin.publish(files[1], "swapped")
        askers = [threads.submit(ask, task) for task in ["swapped"] * 4 + ["steady"] * 2]
        try:
            for data in files[2:]:
                wait_until(answered)
                published = admin.publish(data, "swapped").version
            wait_until(answered)
        finally:
            stop.set()
        for asker in askers:
            asker.result()

    seen = {(reply.task, reply.version) for _, reply in replies}
    assert seen == {("steady", 1), *(("swapped", n + 1) for n in range(VERSIONS))}
    for oldest_allowed, reply in replies:
        assert reply.task == "steady" or reply.version >= oldest_allowed
        file = 0 if reply.task == "steady" else reply.version
        np.testing.assert_allclose(scores(reply), expected[file], atol=1e-4)


def test_a_file_that_changes_after_its_check_is_not_published(backbone, tmp_path, monkeypatch):
    local, path = Local(tmp_path / "store", backbone=backbone.folder), tmp_path / "task"
    path.write_bytes(random_task(backbone, "changing").to_bytes())
    verified = local.engine.verified

    def overwritten(task):
        path.write_bytes(b"not a task file")
        return verified(task)

    monkeypatch.setattr(local.engine, "verified", overwritten)
    with pytest.raises(BadTaskFile, match="changed while"):
        local.publish(path)
    assert not list(local.tasks("changing"))

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest

from auricle import Client, Local
from auricle.engine.openvino.runner import CpuRunner
from auricle.store.files import digest_of
from auricle.store.store import Store
from tests.makers import random_standalone, random_task, scores, tone, wav
from tests.servers import TOKEN, Server, auricle, wait_until

CLIP = wav(tone(440))


def store_of(folder, *files):
    """Whose tasks no engine has checked."""
    store = Store(folder)
    store.initialise([])
    for file in files:
        store.publish(file.manifest.task, file.to_bytes(), file.manifest)
    return folder


def metric(server, name):
    text = httpx.get(f"{server.url}/metrics", trust_env=False).text
    return float(re.search(rf"^auricle_{name} (.*)", text, re.M)[1])


def test_a_graph_that_compiles_again_holds_up_no_other_task(backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("AURICLE_THREADS", "1")  # one lane
    cold = random_standalone("cold")
    local = Local(store_of(tmp_path, random_task(backbone, "warm"), cold), backbone=backbone.folder)
    local.warm()
    local.engine.device.graphs.drop(cold.manifest.graph)
    started, release, real = threading.Event(), threading.Event(), CpuRunner._compile

    def slow(runner, graph):
        started.set()
        release.wait()
        return real(runner, graph)

    monkeypatch.setattr(CpuRunner, "_compile", slow)
    with ThreadPoolExecutor(2) as threads:
        waiting = threads.submit(local.classify, CLIP, "cold")
        try:
            assert started.wait(60)
            assert threads.submit(local.classify, CLIP, "warm").result(60).label
        finally:
            release.set()
    assert waiting.result().label


def test_graphs_that_do_not_fit_are_reloaded_and_counted(backbone, tmp_path):
    store = store_of(tmp_path, random_task(backbone, "a"), random_standalone("b"))
    flags = "--backbone", backbone.folder, "--graph-cache-mb", 1, "--threads", 1
    with Server(store, *flags) as server, Client(server.url, token=TOKEN) as client:
        first, _, again = (scores(client.classify(CLIP, task)) for task in "aba")
        assert np.array_equal(first, again)
        assert (metric(server, "graph_loads_total"), metric(server, "graph_reloads_total")) == (
            5,
            3,
        )


def test_a_stored_task_that_cannot_run_here_is_not_the_callers_fault(backbone, tmp_path):
    store = store_of(tmp_path, random_task(backbone, "a"), random_standalone("b"))
    with Server(store) as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        reply = http.post("/classify?task=a", content=CLIP)
        assert reply.status_code == 503 and "Name it with --backbone" in reply.text
        assert http.post("/classify?task=b", content=CLIP).is_success


def test_a_server_that_can_cache_no_graph_does_not_start(tmp_path):
    (cache := tmp_path / "cache").touch()
    store = store_of(tmp_path / "store", random_standalone())
    done = auricle("serve", "--port", 0, "--store", store, AURICLE_CACHE=cache)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "The graph cache cannot be written" in done.stderr.splitlines()[-1]


def test_a_killed_server_leaves_no_export_running(tmp_path):
    cache, store = tmp_path / "cache", store_of(tmp_path / "store", random_standalone())
    with Server(store, env={"AURICLE_CACHE": str(cache)}, wait=False) as server:
        child = wait_until(lambda: exporter_of(server.process.pid))
    wait_until(lambda: not read(child / "cmdline"))
    assert not list(cache.rglob("graph.*"))


def exporter_of(pid):
    """Once it has its work, which is when it starts to load torch."""
    for process in Path("/proc").glob("[0-9]*"):
        if f"PPid:\t{pid}\n" in read(process / "status") and "libtorch" in read(process / "maps"):
            return process
    return None


def read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


@pytest.mark.parametrize("seeded", [True, False], ids=["--backbone sls", "a store of them"])
def test_a_server_of_sls_tasks_fetches_no_backbone(tmp_path, monkeypatch, seeded):
    monkeypatch.setattr("auricle.backbones.find.download", pytest.fail)
    local = Local(tmp_path, backbone="sls") if seeded else Local(store_of(tmp_path))
    local.publish(random_standalone().to_bytes())
    local.warm()
    assert [local.classify(CLIP, x.task).task for x in local.tasks()] == ["standalone"]


def test_swapping_one_of_two_tasks_that_share_a_file_leaves_it_loaded(backbone, tmp_path):
    local = Local(tmp_path, backbone=backbone.folder)
    shared, other = (random_task(backbone, seed=seed).to_bytes() for seed in (0, 1))
    for task in "ab":
        local.publish(shared, task)
    local.publish(other, "a")
    assert digest_of(shared) in local._runtime.loader.cache
    local.delete("b")
    assert digest_of(shared) not in local._runtime.loader.cache

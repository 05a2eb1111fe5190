"""The CUDA runner's logic, on the CPU unless there is a GPU."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from auricle.audio.presets import fast_front_end
from auricle.backbones.sls import Sls
from auricle.engine import devices
from auricle.engine.cuda.capture import CAPTURE_THREAD
from auricle.engine.cuda.runner import Gpu
from auricle.engine.devices import choose_device
from auricle.engine.runner import Row
from auricle.errors import BadSetting, Unavailable
from benchmarks.gpu.isolated import Isolated
from tests.makers import noise, random_standalone, random_task, tone

ROOT = Path(__file__).parents[2]
# What a borrowed GPU machine is not expected to have.
MISSING = "av soxr openvino fastapi starlette uvicorn pydantic_settings websockets bs4 platformdirs"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Tasks:
    def __init__(self, backbone, files):
        self.gpu, self.graph = Gpu(DEVICE, "fp32"), files[0].manifest.graph
        self.runner, self.rows, self.expected = self.gpu.runner(backbone), [], []
        network = backbone.load()
        for seed, file in enumerate(files):
            x = file.manifest.front_end.spectrogram(tone(300 + 500 * seed) + noise(seed=seed))
            inputs = backbone.inputs(self.graph, file.learned[0])
            self.rows.append(Row(x, self.runner.load(inputs)))
            inputs = [torch.tensor(each).float() for each in inputs]
            self.expected += backbone.run(network, self.graph, torch.tensor(x)[None], inputs)

    def check(self, *batch):
        found = self.runner.run(self.graph, [self.rows[i] for i in batch])
        np.testing.assert_allclose(found, [self.expected[i] for i in batch], atol=5e-3)

    def sizes(self):
        return self.runner.prepare(self.graph).captured_sizes()


@pytest.fixture
def tasks(backbone):
    return Tasks(backbone, [random_task(backbone, seed=seed) for seed in range(5)])


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def test_mixed_batches_give_each_row_its_own_adapter(tasks):
    for batch in [0, 1, 2], [3, 4, 0, 2], [4], [1, 1, 3], [0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 0]:
        tasks.check(*batch)
        tasks.sizes()


def test_mixed_batches_give_each_row_its_own_sls_network():
    front_end = fast_front_end(16_000, 1, 60).model_copy(update={"mels": 40})  # padded windows
    tasks = Tasks(Sls(), [random_standalone(seed=seed, front_end=front_end) for seed in range(3)])
    for _ in range(2):
        tasks.check(2, 0, 1)
        assert tasks.sizes() == [1, 4]


def test_a_batch_does_not_wait_for_a_capture(tasks):
    assert tasks.sizes() == [1]
    CAPTURE_THREAD.submit((released := threading.Event()).wait, 60)
    try:
        tasks.check(0, 1, 2)
        assert not CAPTURE_THREAD.submit(int).done()
    finally:
        released.set()
    assert tasks.sizes() == [1, 4]


def test_a_batch_size_that_does_not_fit_runs_in_parts(tasks, monkeypatch, caplog):
    tasks.sizes()
    monkeypatch.setattr(tasks.gpu.pool, "capture", failing(torch.OutOfMemoryError("CUDA out of")))
    for _ in range(2):
        tasks.check(0, 1, 2)
        assert tasks.sizes() == [1]
    assert caplog.text.count("out of memory") == 1 and tasks.gpu.fault is None


def test_a_cuda_error_is_the_end_of_the_device(tasks):
    tasks.check(0)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(torch, "stack", failing(torch.AcceleratorError("CUDA error: illegal\nMore")))
        tasks.check(0)
    with pytest.raises(Unavailable, match=r"\(CUDA error: illegal\)"):
        tasks.check(0)


def test_bf16_is_used_only_where_it_is_native(monkeypatch):
    monkeypatch.setattr("auricle.engine.cuda.runner.graph_pool", lambda _: None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda x: [(7, 5), (8, 0)][x.index])
    assert [Gpu(name, "auto").precision for name in ("cuda", "cuda:1")] == ["fp32", "bf16"]
    with pytest.raises(BadSetting, match="emulates"):
        Gpu("cuda", "bf16")


@pytest.mark.parametrize(("gpus", "chosen"), [(1, "cpu"), (2, "cuda:1")])
def test_a_gpu_with_no_kernels_is_passed_over(monkeypatch, caplog, gpus, chosen):
    def ones(size, device):
        if device == "cuda:0":
            raise torch.AcceleratorError("CUDA error: no kernel image is available")
        return torch.zeros(size)

    monkeypatch.setattr(devices, "_gpus", lambda: gpus)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device("auto") == chosen and "no kernel image" in caplog.text
    with pytest.raises(BadSetting, match="no kernel image"):
        choose_device("cuda")


@pytest.mark.parametrize("device", ["tpu", "cuda:x", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(BadSetting, match=device):
        choose_device(device)


@pytest.mark.parametrize("check", [os._exit, time.sleep])
def test_the_gpus_checks_go_on_after_a_crash_or_a_hang(check):
    with closing(Isolated(partial(int, "99"), hang_s=2)) as process:
        with pytest.raises(BrokenExecutor):
            process.run(check)
        assert process.run(str) == "99"


def test_the_gpus_benchmark_passes_without_the_servers_packages():
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({MISSING.split()}));"
        "runpy.run_module('benchmarks')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "gpu", "--tiny"],
        cwd=ROOT,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| eviction |" in done.stdout and "transformers, 1 task" in done.stdout

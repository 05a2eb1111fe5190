import os
import subprocess
import sys

import pytest

from auricle.engine import threads
from auricle.engine.openvino.runner import Cpu
from auricle.engine.threads import cpu_quotas, thread_count
from auricle.errors import BadSetting

V1 = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n"
QUOTA, PERIOD = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/\n", {"cpu.max": "max 100000\n"}, []),
        ("0::/pod/app\n", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}, [0.5]),
        (V1, {QUOTA: "200000\n", PERIOD: "100000\n"}, [2]),
        (V1, {QUOTA: "-1\n", PERIOD: "100000\n"}, []),
        (None, {}, []),
    ],
    ids=["v2", "v2 unlimited", "a parent's", "v1", "v1 unlimited", "not Linux"],
)
def test_a_containers_quota_is_found(tmp_path, membership, files, quotas):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpu_quotas(tmp_path)) == quotas


@pytest.mark.parametrize(
    ("variable", "quotas", "count"),
    [("", [], 64), ("", [8, 1.5], 2), ("", [0.1], 1), ("6", [2], 6), ("100", [], 64)],
)
def test_the_users_choice_comes_before_the_quota(monkeypatch, variable, quotas, count):
    monkeypatch.setattr(threads, "_cores", lambda: 64)
    monkeypatch.setattr(threads, "cpu_quotas", lambda: quotas)
    monkeypatch.setenv("AURICLE_THREADS", variable)
    assert thread_count() == count


@pytest.mark.parametrize("variable", ["0", "-1", "1.5", "all"])
def test_a_wrong_number_of_threads_is_refused(monkeypatch, variable):
    monkeypatch.setenv("AURICLE_THREADS", variable)
    with pytest.raises(BadSetting, match="AURICLE_THREADS"):
        thread_count()


def test_openvino_gets_no_more_streams_than_the_quota(monkeypatch):
    monkeypatch.setattr(threads, "cpu_quotas", lambda: [1])
    cpu = Cpu("fp32")
    assert (cpu.lanes, cpu.max_batch) == (1, 1)


def test_lanes_are_counted_in_the_cores_that_openvino_uses(monkeypatch):
    monkeypatch.setattr("auricle.engine.openvino.runner.thread_count", lambda: 1024)
    cpu = Cpu("fp32")
    assert cpu.lanes * cpu.max_batch <= os.cpu_count()


def test_the_limit_holds_for_libraries_that_load_before_and_after_it():
    code = """
import numpy, threadpoolctl
from auricle.engine.threads import limit_threads
limit_threads(1)
import scipy.linalg, torch
print({torch.get_num_threads(), *(x["num_threads"] for x in threadpoolctl.threadpool_info())})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{1}\n"

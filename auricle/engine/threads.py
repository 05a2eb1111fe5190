"""How many threads this process computes with. The libraries count cores, and ignore a quota."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from auricle.errors import BadSetting

_VARIABLE = "AURICLE_THREADS"
_POOL_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


def thread_count() -> int:
    """What the user chose, or else the CPU quota. Never more than the cores that it may run on."""
    if not (chosen := os.environ.get(_VARIABLE, "").strip()):
        return min([_cores(), *map(math.ceil, cpu_quotas())])
    if not chosen.isdecimal() or int(chosen) < 1:
        raise BadSetting(f"{_VARIABLE} must be a whole number, 1 or more, and not {chosen!r}.")
    return min(_cores(), int(chosen))


def limit_threads(threads: int | None = None) -> None:
    """Holds torch and BLAS to `thread_count()`. `threads` sets that, for the whole process.

    A pool that is smaller already stays so.
    """
    if threads is not None:
        if threads < 1:
            raise BadSetting("threads must be 1 or more.")
        os.environ[_VARIABLE] = str(threads)
    if (most := thread_count()) == _cores():
        return
    from threadpoolctl import ThreadpoolController

    for name in _POOL_VARIABLES:  # for libraries that load later, and for child processes
        before = os.environ.get(name, "")
        if not (before.isdecimal() and 0 < int(before) <= most):
            os.environ[name] = str(most)
    for pool in ThreadpoolController().lib_controllers:
        pool.set_num_threads(min(most, pool.num_threads))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(min(most, torch.get_num_threads()))


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """In cores, for each cgroup that holds this process and has one."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return  # not Linux
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers:  # cgroup v2
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A parent's quota binds too. In a container, the mount itself may be the process's group.
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            with suppress(OSError):
                text = " ".join((mount / folder / file).read_text() for file in files)
                quota, period = text.split()
                if quota.isdecimal():  # no limit is "max", or -1
                    yield int(quota) / int(period)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

"""Chooses and opens a device."""

import ctypes
import logging

from auricle.defaults import Precision
from auricle.engine.runner import Device
from auricle.errors import BadSetting

_log = logging.getLogger("auricle")


def open_device(
    name: str, precision: Precision, graph_bytes: int | None = None, *, bulk: bool = False
) -> Device:
    """`bulk` is for a run of many windows, where nobody waits on any one of them."""
    if (name := choose_device(name)) == "cpu":
        from auricle.engine.openvino.runner import Cpu

        return Cpu(precision, graph_bytes, bulk=bulk)
    from auricle.engine.cuda.runner import Gpu

    return Gpu(name, precision, graph_bytes)


def choose_device(device: str) -> str:
    if device == "cpu":
        return device
    if device == "auto":
        return _first_usable()
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise BadSetting(f"{device!r} is not a device. Use auto, cpu, cuda or cuda:N.")
    if int(index or 0) >= _gpus():
        raise BadSetting(
            f"PyTorch finds no device {device}. Check its driver, or use --device cpu."
        )
    if problem := _problem(int(index or 0)):
        raise BadSetting(
            f"{problem} Install a build of PyTorch that supports it, or use --device cpu."
        )
    return f"cuda:{int(index)}" if index else "cuda"


def _first_usable() -> str:
    for index in range(_gpus()):
        if not (problem := _problem(index)):
            return f"cuda:{index}" if index else "cuda"
        _log.warning("%s It is left unused.", problem)
    return "cpu"


def _problem(index: int) -> str | None:
    """PyTorch lists a GPU for which it has no kernels, such as a V100, so run one and see."""
    import torch

    try:
        torch.ones(1, device=f"cuda:{index}").item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"PyTorch {torch.__version__} cannot run on cuda:{index} ({cause})."
    return None


def _gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0  # with no driver, skip the seconds that importing torch takes
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0

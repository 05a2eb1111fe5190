"""Chooses and opens a device."""

import ctypes

from auricle.defaults import Precision
from auricle.engine.runner import Device
from auricle.errors import BadSetting


def open_device(name: str, precision: Precision) -> Device:
    if (name := choose_device(name)) == "cpu":
        from auricle.engine.openvino.runner import Cpu

        return Cpu(precision)
    from auricle.engine.cuda import Gpu

    return Gpu(name, precision)


def choose_device(device: str) -> str:
    if device == "cpu":
        return device
    if device == "auto":
        return "cuda" if _gpus() else "cpu"
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise BadSetting(f"{device!r} is not a device. Use auto, cpu, cuda or cuda:N.")
    if int(index or 0) >= _gpus():
        raise BadSetting(
            f"PyTorch finds no device {device}. Check its driver, or use --device cpu."
        )
    return device


def _gpus() -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0  # with no driver, skip the seconds that importing torch takes
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0

"""Many audio classifiers from frozen spectrogram transformers."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from auricle.errors import AuricleError

if TYPE_CHECKING:
    from auricle.client.client import Client
    from auricle.local import Local
    from auricle.one_task import Task
    from auricle_training.interface import train

# huggingface_hub reads this once, when it or timm is first imported. Child processes inherit it.
if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if _hub := sys.modules.get("huggingface_hub.constants"):  # the caller imported it before us
        vars(_hub)["HF_HUB_DISABLE_TELEMETRY"] = True

__all__ = ["AuricleError", "Client", "Local", "Task", "train"]
_HOMES = {
    "Client": "auricle.client.client",
    "Local": "auricle.local",
    "Task": "auricle.one_task",
    "train": "auricle_training.interface",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    # On first use, so that the client does not load the engine, nor the model the client.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'auricle' has no attribute {name!r}")

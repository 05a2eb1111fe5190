"""Many audio classifiers from one frozen Audio Spectrogram Transformer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auricle.errors import AuricleError

if TYPE_CHECKING:
    from auricle.client.client import Client
    from auricle.local import Local

__all__ = ["AuricleError", "Client", "Local"]
_HOMES = {"Client": "auricle.client.client", "Local": "auricle.local"}


def __getattr__(name: str) -> Any:
    # On first use, so that the client does not load the engine, nor the model the client.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'auricle' has no attribute {name!r}")

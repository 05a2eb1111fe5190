"""Where a command's audio goes: to a server, or to a backbone in this process."""

from typing import TYPE_CHECKING

import auricle
from auricle.defaults import Precision

if TYPE_CHECKING:
    from auricle import Client, Local


def open_target(
    url: str | None, store: str, backbone: str, device: str, precision: Precision
) -> "Client | Local":
    if url:
        return auricle.Client(url)
    return auricle.Local(store, backbone=backbone, device=device, precision=precision)

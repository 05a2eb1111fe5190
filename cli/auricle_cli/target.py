"""Where a command's audio goes: to a server, or to a backbone in this process."""

import auricle
from auricle.api.calls import Calls
from auricle.defaults import Precision


def open_target(
    url: str | None, store: str, backbone: list[str] | None, device: str, precision: Precision
) -> Calls:
    if url:
        return auricle.Client(url)
    return auricle.Local(store, backbone=backbone or (), device=device, precision=precision)

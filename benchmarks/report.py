"""A section's rows, as a table and in a file."""

import json
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from auricle.engine.openvino.precision import int8_is_exact
from auricle.engine.openvino.runtime import core
from benchmarks.table import Table, print_table


def machine() -> dict[str, Any]:
    """VNNI and bf16 are as OpenVINO finds them, so they follow any limit that it is given."""
    return {
        "cpu": core.get_property("CPU", "FULL_DEVICE_NAME").strip(),
        "cores": os.cpu_count(),
        "VNNI": int8_is_exact(),
        "bf16": "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        "torch": torch.backends.cpu.get_cpu_capability(),
        "platform": platform.platform(),
    }


def show(rows: Table) -> None:
    print_table(rows)
    found = machine()
    has = ", ".join(name if found[name] else f"no {name}" for name in ("VNNI", "bf16"))
    print(f"\nOn {found['cores']} cores of {found['cpu']}: {has}.", flush=True)


def save(path: Path, section: str, rows: Table, command: Sequence[str]) -> None:
    """The other sections in the file stay, each with the machine that it ran on."""
    results = json.loads(path.read_text()) if path.exists() else {}
    results[section] = {"machine": machine(), "command": command, "rows": rows}
    path.write_text(json.dumps(results, indent=1))

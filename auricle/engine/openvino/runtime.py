"""OpenVINO, with its telemetry off. It reports on import, so import it from here alone."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov
import openvino.opset13 as ops

# One for the life of the process. Each core that uses the CPU installs a stack for signal handlers,
# and freeing one out of turn leaves that stack unmapped, so that Ctrl-C would crash.
core = ov.Core()

__all__ = ["core", "ops", "ov"]

"""OpenVINO, with its telemetry off. It reports on import, so import it from here alone."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov
import openvino.opset13 as ops

__all__ = ["ops", "ov"]

"""ONNX Runtime, with its telemetry off. It reports on import, so import it from here alone."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # for the Windows builds that ignore the variable
Session = onnxruntime.InferenceSession

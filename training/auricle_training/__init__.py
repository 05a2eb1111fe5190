"""Turns labelled clips into a task file."""

import auricle  # noqa: F401  turns telemetry off, before any module here imports timm

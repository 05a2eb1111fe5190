"""One self-contained HTML page about a trained task."""

from auricle_training.measure.report.page import write_report

__all__ = ["write_report"]

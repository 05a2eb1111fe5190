"""A study's result, and its three files: tables, JSON and a plot."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from auricle_training.studies.trials.trials import Trial

Table = list[dict[str, str]]
Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Findings:
    setting: list[str]  # what was run, a sentence for each data set
    tables: dict[str, Table]  # by title
    figures: dict[str, Any]  # the tables' numbers, unrounded
    plot: Figure

    def write(self, stem: Path) -> list[Path]:
        lines = [f"- {sentence}" for sentence in self.setting]
        for title, rows in self.tables.items():
            cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
            escaped = ([cell.replace("|", r"\|") for cell in row] for row in cells)
            lines += ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in escaped)]
        text, numbers, plot = (stem.with_suffix(suffix) for suffix in (".md", ".json", ".png"))
        text.write_text("\n".join(lines) + "\n", "utf-8", "replace")
        numbers.write_text(json.dumps({"setting": self.setting, **self.figures}, indent=1))
        self.plot.savefig(plot, dpi=120)
        return [text, numbers, plot]


def setting_of(trial: Trial) -> str:
    manifest, options = trial.file.manifest, trial.subject.options
    backbone = trial.subject.plan.backbones.first
    return (
        f"{trial.subject.name}: the {options.profile or 'fast'} profile on "
        f"{backbone.name}, {manifest.evidence.recipe['epochs']} epochs, seed "
        f"{options.seed}; {manifest.evidence.split}."
    )


def accuracy(metrics: Metrics) -> str:
    """In percent, with its 95% interval."""
    value, low, high = (100 * metrics[f"accuracy{part}"] for part in ("", "_low", "_high"))
    return f"{value:.1f} ({low:.0f}-{high:.0f})"


def error_bars(results: Sequence[Metrics]) -> tuple[list[float], list[list[float]]]:
    """Accuracies in percent, and how far their intervals reach below and above."""
    reach = [
        [100 * abs(result[end] - result["accuracy"]) for result in results]
        for end in ("accuracy_low", "accuracy_high")
    ]
    return [100 * result["accuracy"] for result in results], reach


def panels(titles: Sequence[str]) -> Figure:
    figure = Figure(figsize=(1.5 + 4 * len(titles), 4), layout="constrained")
    figure.subplots(1, len(titles), sharey=True)
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
    return figure


def accuracy_plot(results: Mapping[str, Mapping[str, Metrics]]) -> Figure:
    """From {data set: {what was compared: its metrics}}."""
    figure = panels(list(results))
    for axes, compared in zip(figure.axes, results.values(), strict=True):
        values, reach = error_bars(list(compared.values()))
        axes.errorbar(values, list(compared), xerr=reach, fmt="o", capsize=3)
        axes.set_xlabel("accuracy, % (95% interval)")
    figure.axes[0].invert_yaxis()
    return figure

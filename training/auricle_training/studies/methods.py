"""Table 2: nine ways of fitting the backbone to a task, all with global attention."""

import dataclasses
from typing import Any

from auricle.backbones.backbone import Graph
from auricle.model.profile import PROFILES
from auricle_training.studies.findings import Findings, accuracy, accuracy_plot, setting_of
from auricle_training.studies.study import Study
from auricle_training.studies.trials.table_2 import ADAPTER, METHODS, Method


def run(study: Study) -> Findings:
    rows: list[dict[str, Any]] = []
    for method in METHODS:
        trials = [study.trials.run(subject, method) for subject in study.subjects]
        results = {
            trial.subject.name: {
                **trial.metrics,
                "head_parameters": trial.head_parameters,
                "training_s": study.stopwatch.training_s(trial),
            }
            for trial in trials
        }
        rows.append(
            {
                "method": method.name,
                "parameters": trials[0].parameters,
                "parameters_in_all_blocks": _in_all_blocks(study, method, trials[0].graph),
                "paper_millions": method.paper_millions,
                "results": results,
            }
        )
    table = []
    for row in rows:
        cells = {
            "method": row["method"],
            "M parameters": f"{row['parameters'] / 1e6:.3f}",
            f"in {study.backbone.depth} blocks": f"{row['parameters_in_all_blocks'] / 1e6:.3f}",
            "the paper's": f"{row['paper_millions']:g}",
        }
        for name, result in row["results"].items():
            cells |= {f"{name}, %": accuracy(result), f"{name}, s": f"{result['training_s']:.0f}"}
        table.append(cells)
    names = [subject.name for subject in study.subjects]
    return Findings(
        [setting_of(study.trials.run(subject, ADAPTER)) for subject in study.subjects],
        {"Parameters without the head, accuracy (95% interval) and training time": table},
        {"methods": rows},
        accuracy_plot({x: {row["method"]: row["results"][x] for row in rows} for x in names}),
    )


def _in_all_blocks(study: Study, method: Method, graph: Graph) -> int:
    """The count to set beside the paper's, whatever depth the study ran at."""
    backbone = study.backbone
    profile = dataclasses.replace(PROFILES["paper"], pooled_blocks=(backbone.depth,))

    def count() -> int:
        encoder = method.encoder(backbone, graph.model_copy(update={"profile": profile}), "cpu")
        return sum(parameter.numel() for parameter in encoder.learned())

    return study.results.recall(study.results.folder("count", backbone.digest, method.name), count)

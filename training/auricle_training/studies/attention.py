"""Tables 1 and 4: global attention, FTA and SLS, each under a convolutional adapter."""

from typing import Any

from auricle.model.profile import PROFILES, Attention
from auricle_training.studies.findings import Findings, accuracy, accuracy_plot, setting_of
from auricle_training.studies.pairs import pairs
from auricle_training.studies.study import Study
from auricle_training.studies.trials.table_2 import ADAPTER

_KINDS: tuple[Attention, ...] = ("global", "fta", "sls")
_PAPER_SPECTROGRAMS = (128, 101), (128, 501), (128, 1006)


def run(study: Study) -> Findings:
    results: dict[str, dict[str, dict[str, Any]]] = {}
    for subject in study.subjects:
        for kind in _KINDS:
            trial = study.trials.run(subject, ADAPTER, kind)
            results.setdefault(subject.name, {})[kind] = {
                **trial.metrics,
                "grid": trial.grid.shape,
                "pairs": pairs(kind, trial.grid),
                "training_s": study.stopwatch.training_s(trial),
                "model_call_s": study.stopwatch.served_s(trial),
            }
    costs = [_cost(study, *shape) for shape in _PAPER_SPECTROGRAMS]
    table_1 = [
        {
            "spectrogram": "{} x {}".format(*cost["spectrogram"]),
            "grid": "{} x {}".format(*cost["grid"]),
            **{f"{kind} pairs": f"{cost['pairs'][kind]:,}" for kind in _KINDS},
            **{f"k, {x}": f"{cost['pairs'][x] / cost['pairs']['global']:.3f}" for x in _KINDS[1:]},
            **{f"{kind} ms": f"{1000 * cost['step_s'][kind]:.2f}" for kind in _KINDS},
        }
        for cost in costs
    ]
    table_4 = [
        {
            "data": name,
            "attention": kind,
            "grid": "{} x {}".format(*result["grid"]),
            "pairs": f"{result['pairs']:,}",
            "accuracy, %": accuracy(result),
            "training s": f"{result['training_s']:.0f}",
            "model call ms": f"{1000 * result['model_call_s']:.1f}",
        }
        for name, compared in results.items()
        for kind, result in compared.items()
    ]
    return Findings(
        [setting_of(study.trials.run(subject, ADAPTER)) for subject in study.subjects],
        {
            "Pairs, and one step in PyTorch, on the paper's grids": table_1,
            "Accuracy (95% interval) and time on this data": table_4,
        },
        {"costs": costs, "results": results},
        accuracy_plot(results),
    )


def _cost(study: Study, mels: int, frames: int) -> dict[str, Any]:
    grid = PROFILES["paper"].grid(mels, frames)
    return {
        "spectrogram": (mels, frames),
        "grid": grid.shape,
        "pairs": {kind: pairs(kind, grid) for kind in _KINDS},
        "step_s": {kind: study.stopwatch.attention_s(kind, grid) for kind in _KINDS},
    }

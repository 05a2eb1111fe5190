"""Figure 3 and Table 3: three ways of learning tasks in turn, and what each keeps."""

import hashlib
from collections.abc import Sequence
from itertools import compress
from typing import Any

from matplotlib.figure import Figure

from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.model.profile import PROFILES
from auricle_training.measure.evaluate import score_clips
from auricle_training.measure.metrics import judge, summarise
from auricle_training.studies.findings import Findings, accuracy, error_bars, panels, setting_of
from auricle_training.studies.study import Study
from auricle_training.studies.trials.table_2 import ADAPTER, FULL
from auricle_training.studies.trials.trials import Trial

Stages = list[list[dict[str, Any]]]  # after each task, the metrics of it and of each one before


def run(study: Study) -> Findings:
    trials, names = study.trials, [subject.name for subject in study.subjects]
    in_turn: list[Trial] = []
    for subject in study.subjects:
        in_turn.append(trials.run(subject, FULL, after=in_turn[-1] if in_turn else None))
    apart = [trials.run(subject, FULL) for subject in study.subjects]
    attention = PROFILES[study.options.profile or "fast"].attention
    adapters = [trials.run(subject, ADAPTER, attention) for subject in study.subjects]

    ends = range(1, len(names) + 1)
    folder = study.results.folder("in turn", *(trial.folder.name for trial in adapters))
    served = study.results.recall(folder, lambda: _served(study, adapters))
    stages: dict[str, Stages] = {
        "model-sequential": [
            [trials.revisit(x, in_turn[n - 1]) for x in in_turn[:n]] for n in ends
        ],
        "model-incremental": [[x.metrics for x in apart[:n]] for n in ends],  # never touched again
        "adapter-incremental": served,
    }
    backbone = apart[0].parameters
    costs = {
        "model-sequential": _cost(in_turn, kept=in_turn[-1:]),
        "model-incremental": _cost(apart, kept=apart),
        "adapter-incremental": _cost(adapters, kept=adapters, frozen=backbone),
    }
    identical = {
        name: len({stage[i]["scores_sha256"] for stage in served[i:]}) == 1
        for i, name in enumerate(names[:-1])
    }
    figure_3 = [
        {"mode": mode, "after": names[n]}
        | {f"{x}, %": accuracy(stage[i]) if i <= n else "" for i, x in enumerate(names)}
        for mode in stages
        for n, stage in enumerate(stages[mode])
    ]
    table_3 = [
        {
            "mode": mode,
            "M trained for a task": f"{cost['trained'] / 1e6:.2f}",
            "M in all": f"{cost['total'] / 1e6:.2f}",
            "MB stored": f"{cost['bytes'] / 1e6:.1f}",
        }
        for mode, cost in costs.items()
    ]
    unchanged = [
        {"task": name, "every score bit-identical": "yes" if same else "NO"}
        for name, same in identical.items()
    ]
    return Findings(
        [setting_of(trial) for trial in adapters],
        {
            "Accuracy (95% interval) after each task": figure_3,
            "Parameters, and storage besides the pretrained backbone": table_3,
            "Earlier adapter tasks, served again after each later one": unchanged,
        },
        {"tasks": names, "stages": stages, "costs": costs, "bit_identical": identical},
        _plot(names, stages),
    )


def _served(study: Study, adapters: Sequence[Trial]) -> Stages:
    """One engine takes on the tasks in turn, and after each scores all of them again."""
    # Not in int8, whose rounding the other two modes are spared.
    engine = Engine(Backbones(study.backbone), study.options.device, "fp32")

    def measure(trial: Trial) -> dict[str, Any]:
        plan, file, digest, verdicts = trial.subject.plan, trial.file, hashlib.sha256(), []
        head = file.head()
        clips = list(compress(plan.examples.clips, plan.sides.test))
        for cut, scored in score_clips(engine, file, clips, study.progress, "Scoring"):
            digest.update(scored.scores.tobytes() if scored else b"")
            verdicts.append(judge(head, cut.clip, scored))
        return {**summarise(verdicts, head), "scores_sha256": digest.hexdigest()}

    # The newest first, so that the engine has run it before it comes back to the others.
    return [list(map(measure, adapters[n::-1]))[::-1] for n in range(len(adapters))]


def _cost(trials: Sequence[Trial], kept: Sequence[Trial], frozen: int = 0) -> dict[str, int]:
    """Every trial's head is needed at the end, and the other weights of those that are `kept`."""
    return {
        "trained": max(trial.parameters + trial.head_parameters for trial in trials),
        "total": frozen + sum(x.parameters for x in kept) + sum(x.head_parameters for x in trials),
        "bytes": sum(trial.file_bytes for trial in trials)
        + sum(trial.backbone_bytes for trial in kept if trial.method == FULL),
    }


def _plot(names: Sequence[str], stages: dict[str, Stages]) -> Figure:
    figure = panels(list(stages))
    for axes, mode in zip(figure.axes, stages.values(), strict=True):
        for i in range(len(names)):
            values, reach = error_bars([stage[i] for stage in mode[i:]])
            axes.errorbar(range(i, len(names)), values, reach, fmt="o-", capsize=3)
        axes.set_xticks(range(len(names)), [f"after {name}" for name in names], parse_math=False)
        axes.set(xlim=(-0.3, len(names) - 0.7), ylim=(0, 102))
    figure.axes[0].set_ylabel("accuracy, % (95% interval)")
    figure.axes[-1].legend(figure.axes[-1].containers, names, loc="lower right")
    return figure

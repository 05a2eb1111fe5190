"""A fitted head -> a task file, with the evidence for it."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from auricle.audio.front_end import Floats
from auricle.engine.engine import Engine
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.manifest import Evidence, Int8Record
from auricle_training.labels import NORMAL
from auricle_training.learn.features import Features
from auricle_training.learn.fit import Fit, Run
from auricle_training.measure.int8 import MIN_CLIPS, measure_int8
from auricle_training.measure.metrics import Verdict, judge, recalls, summarise, unmeasured

_INT8_CLIPS = 600


def finish(
    run: Run, fit: Fit, int8: Int8Record | None = None, events: dict[str, float] | None = None
) -> tuple[TaskFile, list[Verdict]]:
    plan, options, file = run.plan, run.plan.options, fit.file(run.plan)
    head, clips = file.head(), plan.examples.clips
    held_out = {
        index: judge(head, clips[index], scored, plan.normal)
        for index, scored in fit.held_out.by_clip(plan, head).items()
    }
    verdicts, source = _reported(run, verdicts_on_test_set(run, file), held_out)
    metrics = summarise(verdicts, head) if verdicts else {}
    if stretches := [x for index, x in held_out.items() if plan.examples.stretches[index]]:
        metrics["background_windows_ok"] = float(np.mean([x.status == "ok" for x in stretches]))
    notes = [plan.sides.description, *source]
    if plan.earlier and verdicts:
        notes.append("the task that this one started from may have seen those clips")
    if plan.teacher and verdicts:
        notes.append("the teacher may have seen those clips")
    if any(verdict.clip.picked for verdict in verdicts):
        notes.append("they include a review's hits, which are no fair sample of the recordings")
    signal = self_check.signal(file.manifest.front_end)
    pairs = zip(fit.branches, fit.learned, strict=True)
    features = np.concatenate([next(run.features.of(x, learned, [signal])) for x, learned in pairs])
    learnt = (clips[index].labels or (NORMAL,) for index in np.flatnonzero(plan.sides.train))
    evidence = Evidence(
        metrics=metrics,
        events=events or {},
        recall=recalls(verdicts),
        unmeasured=unmeasured(verdicts, head),
        clips_per_class=Counter(label for labels in learnt for label in labels),
        split="; ".join(notes),
        recipe={"method": options.method, "seed": options.seed} | fit.recipe,
        credit=options.credit,
        self_check=self_check.record(head, features),
        int8=int8,
    )
    return fit.file(plan, evidence=evidence), verdicts


def verdicts_on_test_set(run: Run, file: TaskFile) -> list[Verdict]:
    plan, head, examples = run.plan, file.head(), run.plan.examples
    windows, heard = examples.served(plan.sides.test), defaultdict(list)
    pairs = zip(file.manifest.branches, file.learned, strict=True)
    rows = [run.rows(branch, learned, windows) for branch, learned in pairs]
    for row, window in enumerate(examples.windows[number] for number in windows):
        features = np.concatenate([each[[row]][0] for each in rows])
        heard[window.clip].append(head.score(features, window.loudness))
    scored = [(examples.clips[index], head.combine(each)) for index, each in heard.items()]
    scored += [(clip, None) for clip in examples.silent if clip.split == "test"]
    return [judge(head, clip, scores, plan.normal) for clip, scores in scored]


def try_int8(run: Run, fit: Fit) -> Int8Record | None:
    """Moves held-out logits by what int8 does to the task's own. None if it cannot be tried."""
    plan, head = run.plan, fit.file(run.plan).head()
    engine = run.features.engine
    if engine.device.name != "cpu":  # the task may be served anywhere
        engine = Engine(plan.backbones, "cpu")
    on_cpu = replace(run, features=Features(engine))
    scales = engine.scales([branch.graph for branch in fit.branches])
    # One window of each clip, as a clip's windows are too alike to count apart.
    held_out = fit.held_out.judged(plan)
    firsts = np.unique(plan.examples.table.clip[held_out.windows], return_index=True)[1]
    windows = plan.examples.sample(held_out.windows[firsts], _INT8_CLIPS)
    if not any(scales) or len(windows) < MIN_CLIPS:
        return None

    def logits(source: Run, *, int8: bool) -> Floats:
        rows = [
            source.rows(branch, learned, windows, int8=int8 and bool(name))
            for branch, learned, name in zip(fit.branches, fit.learned, scales, strict=True)
        ]
        features = np.hstack([each[range(len(windows))] for each in rows])
        return np.array([head.logits(row) for row in features])

    floats = held_out.logits[np.isin(held_out.windows, windows)]
    moved = floats + logits(on_cpu, int8=True) - logits(run, int8=False)
    truth = plan.targets(windows) if head.supervised else [[1, 0]] * len(windows)
    temperature = head.manifest.temperature
    return measure_int8(
        plan.output, floats / temperature, moved / temperature, truth, scales, head.thresholds
    )


def _reported(
    run: Run, tested: list[Verdict], held_out: dict[int, Verdict]
) -> tuple[list[Verdict], list[str]]:
    """The verdicts that the figures come from, and words for which clips those are."""
    plan = run.plan
    fold = plan.options.test_fold
    test = f"the {len(tested)} test clips" + ("" if fold is None else f" of fold {fold}")
    if tested and (plan.output != "anomaly" or any(NORMAL in x.truth for x in tested)):
        return tested, [f"figures are from {test}"]
    # The data's own validation split may keep speakers or sites apart that we cannot see.
    own = [x for x in held_out.values() if x.clip.split == "validation"]
    verdicts = own or list(held_out.values())
    unseen = (
        f"{len(verdicts)} {'validation ' if own else ''}clips, each scored by a fit without its "
        "fold; those scores also chose the model, and set its calibration and thresholds"
    )
    if tested:
        return tested + verdicts, [f"faults are {test}, and normal audio is {unseen}"]
    return verdicts, [f"figures are from {unseen}"] if verdicts else []

"""Gives a fitted task its rules for making events, and measures the events that it then finds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from auricle.analysis.votes import LIKELY
from auricle.api.operating_point import EventRequest
from auricle.audio.floor import HOPS, SLICES
from auricle.errors import FILE_ERRORS
from auricle.task.manifest import TaskRules
from auricle_training.learn.fit import Fit, Run
from auricle_training.measure.events.curves import Curves, curves_of
from auricle_training.measure.events.rules import refine_rules, rules_from_annotations, with_rules
from auricle_training.measure.events.sweep import Heard, hops_of
from auricle_training.measure.events.truth import Annotated, annotated
from auricle_training.plan import Plan

_WINDOWS = 12_000  # for all the recordings together
_LEAST_WINDOWS = 24 * HOPS  # from one recording: twice what its floor is measured over
_STANDS_OUT = 30  # a brief sound's loudest slice has this much more power than its quiet ones
_SAMPLED_WINDOWS = 500


def fit_events(run: Run, fit: Fit) -> tuple[Fit, Curves | None]:
    """The figures are from the test recordings, or else from heads that lacked each recording."""
    plan, file = run.plan, fit.file(run.plan)
    if not file.head().supervised:
        return fit, None
    if not plan.timed_events:
        if any(plan.examples.stretches):
            # It is for long audio, where a window that cuts a sound short can take it for another.
            return _with(fit, TaskRules(min_windows=2)), None
        believed = not any(x.background for x in plan.labels) or _has_steady_clips(plan)
        return fit if believed else _with(fit, TaskRules(keep_steady=False)), None
    if plan.exclusive:
        # Between two labels a clip needs more. An event's score is a mean over windows, which
        # hold it only in part, so that would lose the fainter ones.
        labels = (x.model_copy(update={"threshold": min(x.threshold, LIKELY)}) for x in plan.labels)
        fit = replace(fit, fields=fit.fields | {"labels": tuple(labels)})
        file = fit.file(plan)
    recordings = annotated(plan.clips, file.head())
    paths = np.array([clip.path for clip in plan.examples.clips])

    def among(clips: np.ndarray) -> list[Annotated]:
        chosen: set[Path] = set(paths[clips])
        return [recording for recording in recordings if recording.path in chosen]

    rules = rules_from_annotations(among(plan.sides.train), file.manifest.front_end.window_s)
    # A recording is fair only if the other folds can teach every label in it.
    fair = ~np.isin(plan.sides.groups, plan.sides.groups[~plan.sides.checkable])
    folds = [
        (fit.lacking(number), among(fair & (plan.sides.fold == number))) for number in fit.without
    ]
    heard = list(_hear(run, folds, "Finding events in held-out recordings"))
    rules = refine_rules(file, rules, heard)
    if any(recording.timed for recording in among(plan.sides.test)):
        heard = list(_hear(run, [(fit, among(plan.sides.test))], "Finding events in the test set"))
    if not any(recording.timed for recording, _ in heard):
        return _with(fit, rules), None
    head = with_rules(file, rules).head()
    return _with(fit, rules), curves_of(heard, head, EventRequest(), run.progress)


def _hear(run: Run, fits: Sequence[tuple[Fit, list[Annotated]]], title: str) -> Iterator[Heard]:
    """Long recordings are cut short, so that this takes minutes at most."""
    engine = run.features.engine
    tasks = [(engine.load(fit.file(run.plan)), own) for fit, own in fits if own]
    jobs = [(task, recording) for task, own in tasks for recording in own]
    most = max(_WINDOWS // max(len(jobs), 1), _LEAST_WINDOWS)
    for task, recording in run.progress.track(jobs, title, len(jobs)):
        with suppress(*FILE_ERRORS):  # cutting it into windows has said why
            yield recording, list(hops_of(engine, task, recording.path, EventRequest(), most))


def _has_steady_clips(plan: Plan) -> bool:
    """If all are brief sounds, the background's too, a task could give the floor any label."""
    examples = plan.examples
    windows = examples.sample(examples.served(plan.sides.train), _SAMPLED_WINDOWS)
    steady = defaultdict(list)
    for window, samples in zip(windows, examples.samples(windows), strict=True):
        changes = np.diff(samples, prepend=samples[0])  # so that gusts of wind count for little
        powers = [part.var() for part in np.array_split(changes, min(SLICES, len(samples)))]
        labels = examples.clips[examples.table.clip[window]].labels
        steady[labels].append(max(powers) < _STANDS_OUT * np.quantile(powers, 0.25))
    return any(np.mean(each) >= 0.5 for each in steady.values())


def _with(fit: Fit, rules: TaskRules) -> Fit:
    return replace(fit, fields=fit.fields | {"events": rules})

"""A training run from start to end: plan, choose, learn, calibrate, measure, write."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from auricle.atomic import drafted
from auricle.engine.devices import open_device
from auricle.engine.engine import Engine
from auricle.engine.threads import limit_threads
from auricle.errors import BadRequest
from auricle.task.file import TaskFile
from auricle.task.manifest import Int8Record
from auricle_training.data.clips import DataSet
from auricle_training.disk_rows import needing_space
from auricle_training.learn.anomaly import fit_anomaly
from auricle_training.learn.calibrate import calibrate
from auricle_training.learn.choose.branches import Quality, choose_branches, name_of
from auricle_training.learn.choose.negatives import has_negatives, mine_negatives
from auricle_training.learn.choose.speeds import try_speeds
from auricle_training.learn.events import fit_events
from auricle_training.learn.evidence import finish, try_int8
from auricle_training.learn.features import Features
from auricle_training.learn.fit import Fit, Run, fit_classifier
from auricle_training.measure.events.curves import event_headline
from auricle_training.measure.metrics import headline
from auricle_training.measure.report import write_report
from auricle_training.options import Options
from auricle_training.plan import Plan, make_plan
from auricle_training.prepare.split import FOLDS
from auricle_training.prepare.variations import add_overlaps
from auricle_training.progress import Progress

_MIN_HELD_OUT = 50  # windows. On fewer, no adapter could be shown to help
_MIN_MISTAKES = 3  # among them, likewise


def train(
    data: DataSet, options: Options, out: Path, progress: Progress, *, interim: bool = True
) -> TaskFile:
    """Write the task file, with its report beside it. The same call resumes a killed run.

    With `interim`, a usable file is written there before an adapter is tried.
    """
    limit_threads()
    with _scratch(out) as scratch, needing_space(f"the disk of {out.absolute().parent}"):
        plan = make_plan(data, options, scratch, progress)
        progress.say(_describe(plan))
        engine = Engine(plan.backbones, open_device(options.device, "auto", bulk=True))
        run = Run(plan, Features(engine), scratch, progress)
        fit = _learn(run, out if interim else None)
        file = _write(run, fit, out, try_int8(run, fit))
    if events := file.manifest.evidence.events:
        progress.say(event_headline(events))
    progress.say(headline(file.manifest.evidence))
    if any(clip.picked for clip in plan.clips):
        progress.say(
            "A review picks the hardest hits, so figures on them say little of whole recordings. "
            "For those, run `auricle eval --events` on annotated recordings."
        )
    if plan.output != "anomaly" and not any(label.background for label in plan.labels):
        progress.say(
            "The task has no background label, so it gives one of its labels to any sound. On "
            "long recordings that means many false alarms. To prevent them, give --negatives."
        )
    return file


def report_path(out: Path) -> Path:
    return out.with_name(f"{out.name.removesuffix('.safetensors')}.html")


def _learn(run: Run, interim: Path | None) -> Fit:
    plan, options, say = run.plan, run.plan.options, run.progress.say
    if options.method == "anomaly":
        return fit_anomaly(run)
    branches = choose_branches(run)
    learned = plan.learned[: len(branches)]
    say(f"Using {name_of(branches)}, on {run.features.engine.device.name}.")
    if len(branches) > 1 and plan.exclusive and has_negatives(plan):
        add_overlaps(plan.examples, plan.whole_events, plan.sides.fold, options.seed)
    # A profile or a number of epochs asks for an adapter.
    optional = options.method == "auto" and not (options.profile or options.epochs)
    fit_again = partial(fit_classifier, run, branches, learned, range(FOLDS))
    frozen, fit_frozen = None, cache(fit_again)
    # An SLS network knows nothing yet, so it cannot mine.
    if options.method != "sls" and has_negatives(plan) and _mine(run, fit_frozen()):
        fit_frozen.cache_clear()
    if optional or options.method == "linear":
        frozen = fit_frozen()
        if not (optional and _room_to_improve(plan, frozen)):
            return calibrate(plan, frozen)
        if interim:
            usable = _write(run, calibrate(plan, frozen), interim)
            say(f"{interim} can be used from now on. {headline(usable.manifest.evidence)}")
        say("An adapter is tried next, and kept if it is better. --method linear leaves that out.")
    if len(branches) > 1:  # the second branch has no adapter, so no augmentation reaches it
        varied = try_speeds(run, fit_frozen(), fit_again)
        frozen = frozen and varied

    from auricle_training.learn.network.stages import Stages  # torch takes seconds to load

    stages = Stages(run, branches, learned)
    recipe, held = stages.usual_recipe(), plan.sides.checkable & (plan.sides.fold == 0)
    # All of the fold stays out, as its other clips may be from the same recordings.
    fit = stages.first(recipe, (plan.sides.fold == 0) & held.any())
    if held.any():
        after = Quality.held_out(plan, fit, fold=0)
        say(f"On held-out clips: balanced accuracy {after.accuracy:.1%}, loss {after.loss:.3f}.")
    if frozen:
        before = Quality.held_out(plan, frozen, fold=0)
        helps = after.beats(before)
        say(
            f"Without the adapter they were {before.accuracy:.1%} and {before.loss:.3f}, so it is "
            f"{'kept' if helps else 'dropped'}."
        )
        if not helps:
            return calibrate(plan, frozen)
    if not held.any():
        return calibrate(plan, fit)
    if has_negatives(plan):
        _mine(run, fit)
    return calibrate(plan, stages.second(recipe, fit))


def _mine(run: Run, fit: Fit) -> int:
    if count := mine_negatives(run, fit):
        run.progress.say(f"Added {count} windows of background that came near a false alarm.")
    return count


def _room_to_improve(plan: Plan, fit: Fit) -> bool:
    if (count := len(fit.held_out.judged(plan, fold=0).windows)) < _MIN_HELD_OUT:
        return False
    return count * (1 - Quality.held_out(plan, fit, fold=0).accuracy) >= _MIN_MISTAKES


def _write(run: Run, fit: Fit, out: Path, int8: Int8Record | None = None) -> TaskFile:
    fit, events = fit_events(run, fit)
    file, verdicts = finish(run, fit, int8, events.overall() if events else {})
    file.check(run.plan.backbones)
    with drafted(out) as draft:
        draft.write_bytes(file.to_bytes())
    heard = run.plan.examples.loudest
    write_report(report_path(out), file.manifest, fit.curves, verdicts, heard, events)
    return file


def _describe(plan: Plan) -> str:
    front_end = plan.branches[0].front_end
    return (
        f"{len(plan.labels)} labels ({plan.output}); {plan.sides.description}.\n"
        f"Window {front_end.window_s:g} s at {front_end.sample_rate} Hz, band "
        f"{front_end.band_hz[0]:.0f} to {front_end.band_hz[1]:.0f} Hz, level {front_end.level}."
    )


@contextmanager
def _scratch(out: Path) -> Iterator[Path]:
    """A folder that only this run uses. After a failure it stays, if it holds progress."""
    scratch = out.with_name(f"{out.name}.partial")
    scratch.mkdir(parents=True, exist_ok=True)
    with (path := scratch / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadRequest(
                f"Another run is training {out}. Wait for it, or give this one its own --out."
            ) from None
        try:
            yield scratch
        except BaseException:
            if list(scratch.iterdir()) == [path]:
                shutil.rmtree(scratch)
            raise
        shutil.rmtree(scratch)

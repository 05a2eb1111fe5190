"""`auricle eval` and `auricle tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Context, Exit, Option

from auricle.api.operating_point import EventRequest
from auricle.atomic import drafted
from auricle_cli import flags
from auricle_cli.commands.train import (
    Data,
    FilePattern,
    LabelColumn,
    LabelFrom,
    Negatives,
    read_clips,
)
from auricle_cli.console import Shown, say, say_json, table, warn

if TYPE_CHECKING:
    from auricle.engine.engine import Engine
    from auricle.task.file import TaskFile
    from auricle_training.data.clips import Clip

File = Annotated[Path, Argument(exists=True, dir_okay=False, description="A task file.")]
Fold = Annotated[int | None, Option(description="Default: the test split, or else all clips.")]

_COLUMNS = "threshold", "precision", "recall", "false alarms an hour"
_SHOWN = 0.3, 0.7, 0.9, 0.99  # under each label's own threshold. The JSON has more
_VERDICTS = {
    "likely": "The data are too few to show that the goal is met for {}: the figure meets it, and "
    "its 95% interval does not. The safest threshold was taken. {}",
    "missed": "No threshold meets the goal for {}. The nearest was taken. Train again with the "
    "sounds that it mistakes as --negatives.",
    "unmeasured": "The data have no event of {}, so its threshold is unchanged.",
}


def evaluate(
    context: Context,
    file: File,
    data: Data,
    events: Annotated[
        bool, Option("--events", description="Measure what `detect` finds. --negatives implies it.")
    ] = False,
    negatives: Negatives = None,
    fold: Fold = None,
    label_from: LabelFrom = None,
    label_column: LabelColumn = None,
    file_pattern: FilePattern = None,
    max_gap: flags.MaxGap = None,
    min_duration: flags.MinDuration = None,
    min_windows: flags.MinWindows = None,
    edge_db: flags.EdgeDb = None,
    keep_steady: flags.KeepSteady = None,
    keep_uncertain: flags.KeepUncertain = False,
    as_json: flags.Json = False,
    backbone: flags.Backbones = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Measure a task file on labelled clips or recordings, exactly as a server would run it."""
    asked = EventRequest.of(flags.event_options(context))
    if asked != EventRequest() and not (events or negatives):
        raise BadParameter("The rules for events need --events.")
    if events or negatives:
        _show_events(*_open(context), asked, as_json=as_json)
    else:
        _show_clips(*_open(context), as_json=as_json)


def tune(
    context: Context,
    file: File,
    data: Data,
    out: Annotated[Path, Option(dir_okay=False, description="The new task file.")],
    min_precision: Annotated[
        float | None,
        Option(ge=0, le=1, description="The share of each label's events that are right."),
    ] = None,
    max_false_alarms: Annotated[
        float | None, Option(ge=0, description="False alarms an hour, for each label.")
    ] = None,
    negatives: Negatives = None,
    fold: Fold = None,
    label_from: LabelFrom = None,
    label_column: LabelColumn = None,
    file_pattern: FilePattern = None,
    max_gap: flags.MaxGap = None,
    min_duration: flags.MinDuration = None,
    min_windows: flags.MinWindows = None,
    edge_db: flags.EdgeDb = None,
    keep_steady: flags.KeepSteady = None,
    backbone: flags.Backbones = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Set thresholds from recordings that the task has not learnt. Exits 1 if one falls short."""
    if (min_precision is None) == (max_false_alarms is None):
        raise BadParameter("Give one of --min-precision and --max-false-alarms.")
    if out.exists() and out.samefile(file):
        raise BadParameter("--out is the task file itself. Give another name.")
    asked = EventRequest.of(flags.event_options(context))

    from auricle_training.measure.events.curves import measure_events
    from auricle_training.measure.events.tune import Goal, choose_threshold, tuned_file

    engine, task, clips = _open(context)
    goal = Goal(min_precision, max_false_alarms)
    out.parent.mkdir(parents=True, exist_ok=True)
    # New thresholds will cost a multi-label task its int8, so it is measured without.
    loaded = engine.verified(engine.load(task, floats=not task.head().exclusive))
    curves = measure_events(engine, loaded, clips, asked, Shown())
    tuned = [choose_threshold(label, curves, goal) for label in curves.labels]
    with drafted(out) as draft:
        draft.write_bytes(tuned_file(task, tuned, goal, asked).to_bytes())
    table(("label", *_COLUMNS, "goal"), ((x.label, *_cells(x.point), x.verdict) for x in tuned))
    for verdict, message in _VERDICTS.items():
        if labels := [repr(x.label) for x in tuned if x.verdict == verdict]:
            warn(message.format(", ".join(labels), goal.data_needed()))
    say(f"Wrote {out}")
    raise Exit(any(x.verdict == "missed" for x in tuned))


def _open(context: Context) -> tuple[Engine, TaskFile, list[Clip]]:
    from auricle.engine.engine import Engine
    from auricle.task.file import TaskFile
    from auricle_training.labels import BACKGROUND
    from auricle_training.measure.evaluate import clips_to_test
    from auricle_training.plan import negative_clips

    given: dict[str, Any] = context.params
    task = TaskFile.from_bytes(Path(given["file"]).read_bytes())
    labelling = given["label_from"], given["label_column"], given["file_pattern"]
    data = read_clips(Path(given["data"]), None, *labelling)
    negatives = [Path(path) for path in given["negatives"] or ()]
    events = given.get("events", True) or bool(negatives)
    clips = clips_to_test(data, given["fold"], task.manifest, [BACKGROUND] if events else [])
    clips += negative_clips(negatives, BACKGROUND, data.clips)
    backbones = task.manifest.find_backbones(given["backbone"])
    return Engine(backbones, given["device"], given["precision"]), task, clips


def _show_clips(engine: Engine, task: TaskFile, clips: list[Clip], *, as_json: bool) -> None:
    from auricle.task.manifest import Evidence
    from auricle_training.measure.evaluate import evaluate
    from auricle_training.measure.metrics import headline

    result = evaluate(engine, task, clips, Shown())
    if as_json:
        say_json(result)
        return
    table(("label", "recall"), ((name, f"{x:.1%}") for name, x in result["recall"].items()))
    figures = {name: value for name, value in result.items() if isinstance(value, int | float)}
    evidence = Evidence(metrics=figures, recall=result["recall"], unmeasured=result["unmeasured"])
    say(headline(evidence))


def _show_events(
    engine: Engine, task: TaskFile, clips: list[Clip], asked: EventRequest, *, as_json: bool
) -> None:
    from auricle_training.measure.events.curves import event_headline, measure_events

    curves = measure_events(engine, engine.verified(engine.load(task)), clips, asked, Shown())
    if as_json:
        say_json(curves.to_json())
        return
    rows = []
    for label in curves.labels:
        own = {"threshold": label.threshold} | curves.figures(label.name)
        rows.append((label.name, *_cells(own)))
        rows += (("", *_cells(x)) for x in curves.curve(label.name) if x["threshold"] in _SHOWN)
    table(("label", *_COLUMNS), rows)
    say(event_headline(curves.overall()))


def _cells(point: dict[str, float]) -> list[str]:
    from auricle_training.measure.events.curves import figure

    names = "precision", "recall", "false_alarms_per_hour"
    return [
        f"{point['threshold']:g}",
        *(figure(point, x) for x in names),
    ]

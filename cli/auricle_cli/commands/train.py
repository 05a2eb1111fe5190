"""`auricle train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from auricle.api.names import check_task_id
from auricle.model.profile import Attention
from auricle_cli import flags
from auricle_cli.console import Shown, say, warn
from auricle_training.data.clips import DataSet
from auricle_training.options import RATES, WINDOWS_S, Method, Options, ProfileName

Data = Annotated[Path, Argument(exists=True, description="A folder or a table of labelled clips.")]
GroupBy = Annotated[
    str | None,
    Option(description="A column or regular expression for groups that no split separates."),
]
LabelFrom = Annotated[
    str | None,
    Option(metavar="REGEX", description="Finds each clip's label in its path: '^([A-Z]+)_'."),
]
LabelColumn = Annotated[str | None, Option(description="The table's column of labels.")]
Negatives = Annotated[
    list[Path] | None,
    Option(
        exists=True, metavar="PATH", description="Audio that holds none of the labels. Repeatable."
    ),
]
FilePattern = Annotated[
    str | None,
    Option(description="Makes each row's file from its columns: 'songs/xc{file_id}.ogg'."),
]


def train(
    data: Data,
    task: Annotated[str, Option(description="The task's ID, such as acme.wakeword.")],
    out: Annotated[
        Path | None, Option(dir_okay=False, description="Default: TASK.safetensors.")
    ] = None,
    publish: Annotated[
        str | None, Option(metavar="URL", description="Publish to this server.")
    ] = None,
    method: Annotated[
        Method,
        Option(
            description="auto trains an adapter if that helps, and linear never; anomaly needs "
            "only normal clips; sls needs no backbone."
        ),
    ] = "auto",
    profile: Annotated[
        ProfileName | None, Option(description="Use ViT-B alone. Default: chosen from the clips.")
    ] = None,
    attention: Annotated[Attention | None, Option(description="Default: the profile's.")] = None,
    test_fold: Annotated[
        int | None, Option(description="Keep this fold out, and report on it.")
    ] = None,
    group_by: GroupBy = None,
    label_from: LabelFrom = None,
    label_column: LabelColumn = None,
    file_pattern: FilePattern = None,
    negatives: Negatives = None,
    epochs: Annotated[int | None, Option(ge=1, description="Default: from the clips.")] = None,
    window: Annotated[
        float | None,
        Option(
            ge=WINDOWS_S[0],
            le=WINDOWS_S[1],
            description="Seconds in a window. Default: from the clips.",
        ),
    ] = None,
    sample_rate: Annotated[
        int | None, Option(ge=RATES[0], le=RATES[1], description="Default: from the clips.")
    ] = None,
    keep_level: Annotated[
        bool, Option("--keep-level", description="Learn from loudness: do not normalise the level.")
    ] = False,
    background: Annotated[
        list[str] | None,
        Option(metavar="LABEL", description="A label that means no event. Repeatable."),
    ] = None,
    foreground: Annotated[
        list[str] | None,
        Option(metavar="LABEL", description="Makes a label such as `noise` an event. Repeatable."),
    ] = None,
    start_from: Annotated[
        Path | None,
        Option("--from", exists=True, dir_okay=False, description="Start from this task file."),
    ] = None,
    teacher: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, description="With --method sls: a task file to distil."
        ),
    ] = None,
    drop_labels: Annotated[
        bool, Option("--drop-labels", description="With --from: forget labels that the data lacks.")
    ] = False,
    credit: Annotated[
        str, Option(description="The data's source and licence, for the manifest.")
    ] = "",
    seed: Annotated[int, Option(ge=0)] = 0,
    backbone: flags.BackboneOrUsual = None,
    device: flags.Device = "auto",
    threads: flags.Threads = None,
) -> None:
    """Train a task on labelled clips. Run the same command again to resume."""
    from auricle.client.client import Client
    from auricle.engine.threads import limit_threads

    check_task_id(task)
    limit_threads(threads)
    out = out or Path(f"{task}.safetensors")
    clips = read_clips(data, group_by, label_from, label_column, file_pattern)

    from auricle_training.train import report_path, train

    options = Options(
        task=task,
        method=method,
        profile=profile,
        attention=attention,
        backbone=backbone,
        device=device,
        test_fold=test_fold,
        epochs=epochs,
        window_s=window,
        sample_rate=sample_rate,
        keep_level=keep_level,
        background=tuple(background or ()),
        foreground=tuple(foreground or ()),
        negatives=tuple(negatives or ()),
        start_from=start_from,
        teacher=teacher,
        drop_labels=drop_labels,
        credit=credit,
        seed=seed,
    )
    train(clips, options, out, Shown())
    say(f"Wrote {out} and {report_path(out)}")
    if publish:
        with Client(publish) as client:
            say(f"{task} version {client.publish(out).version} is live at {publish}")


def read_clips(
    path: Path,
    group_by: str | None,
    label_from: str | None = None,
    label_column: str | None = None,
    file_pattern: str | None = None,
) -> DataSet:
    from auricle_training.data.read import read_data

    data = read_data(
        path, group_by, label_from=label_from, label_column=label_column, file_pattern=file_pattern
    )
    warn(data.summary)
    return data

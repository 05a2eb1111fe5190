"""`auricle study`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from auricle_cli import flags
from auricle_cli.commands.train import GroupBy, read_clips
from auricle_cli.console import Shown, say, table
from auricle_cli.extras import require
from auricle_training.options import Options, ProfileName


def study(
    name: Annotated[
        Literal["methods", "continual", "attention"], Argument(description="Which study.")
    ],
    data: Annotated[
        list[Path],
        Argument(
            exists=True, description="Data sets, as for train. For continual, two or more in order."
        ),
    ],
    out: Annotated[
        Path, Option(file_okay=False, description="Studies in one folder share their runs.")
    ] = Path("studies"),
    profile: Annotated[ProfileName, Option(description="paper can take days on a CPU.")] = "fast",
    test_fold: Annotated[
        int | None, Option(description="For the data sets that have folds.")
    ] = None,
    group_by: GroupBy = None,
    epochs: Annotated[int | None, Option(ge=1, description="Default: as for train.")] = None,
    max_clips: Annotated[
        int | None, Option(ge=10, description="Learn from a seeded sample of each data set.")
    ] = None,
    retime: Annotated[bool, Option("--retime", description="Measure the times again.")] = False,
    seed: Annotated[int, Option(ge=0)] = 0,
    backbone: flags.BackboneOrUsual = None,
    device: flags.Device = "auto",
) -> None:
    """Compare tuning methods, continual learning or attention. Run it again to resume."""
    require("study", "matplotlib", *["peft"] * (name == "methods"))
    if name == "continual" and len(data) < 2:
        raise BadParameter("The continual study needs two data sets or more, in order.")
    paths = {path.resolve().stem: path for path in data}
    if len(paths) < len(data):  # such as site-a/clips and site-b/clips
        paths = {f"{path} ({number})": path for number, path in enumerate(data, 1)}
    clips = {title: read_clips(path, group_by) for title, path in paths.items()}

    from auricle_training.studies.study import Study

    options = Options(
        task="study",
        profile=profile,
        backbone=backbone,
        device=device,
        test_fold=test_fold,
        epochs=epochs,
        seed=seed,
    )
    work = Study(clips, options, out, Shown(), max_clips=max_clips, retime=retime)
    findings = import_module(f"auricle_training.studies.{name}").run(work)
    written = findings.write(out / name)
    for sentence in findings.setting:
        say(sentence)
    for title, rows in findings.tables.items():
        say()
        say(title)
        table(list(rows[0]), (list(row.values()) for row in rows))
    say(f"Wrote {', '.join(map(str, written))}")

"""`auricle classify` and `auricle detect`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from auricle import defaults
from auricle.api.event_tables import TableFormat
from auricle.api.operating_point import parse_thresholds
from auricle.errors import BadAudio
from auricle_cli import flags
from auricle_cli.commands.audio.target import open_target

Audio = Annotated[list[Path], Argument(description="Files, or folders to search.")]
Csv = Annotated[bool, Option("--csv", description="Print CSV.")]
Out = Annotated[
    Path | None, Option(dir_okay=False, description="Write to this .csv or .jsonl file.")
]
Resume = Annotated[
    bool, Option("--resume", description="Skip the files that --out or --out-dir has results for.")
]


def classify(
    context: Context,
    audio: Audio,
    task: flags.Task,
    url: flags.UrlOrHere = None,
    top_k: flags.TopK = defaults.TOP_K,
    version: flags.Version = None,
    channel: flags.Channel = None,
    as_json: flags.Json = False,
    as_csv: Csv = False,
    out: Out = None,
    resume: Resume = False,
    store: flags.Store = defaults.STORE,
    backbone: flags.Backbones = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Give each file's label, score and status. A bad file is reported, with exit status 1."""
    from auricle_cli.commands.audio.batch import Batch, audio_files
    from auricle_cli.commands.audio.results import LABELS, Results

    paths, (target, (task,)) = audio_files(audio), open_target(context, [task])
    batch = Batch(paths, Results(LABELS, task, out, as_json, as_csv, resume), target)
    batch.run(
        lambda files: [
            outcome.result or outcome.error
            for outcome in target.classify_many(
                files, task, top_k=top_k, version=version, channel=channel
            )
        ],
        together=True,
    )


def detect(
    context: Context,
    audio: Audio,
    task: flags.Task,
    url: flags.UrlOrHere = None,
    threshold: flags.Threshold = None,
    max_gap: flags.MaxGap = None,
    min_duration: flags.MinDuration = None,
    min_windows: flags.MinWindows = None,
    edge_db: flags.EdgeDb = None,
    keep_steady: flags.KeepSteady = None,
    keep_uncertain: flags.KeepUncertain = False,
    version: flags.Version = None,
    channel: flags.Channel = None,
    as_json: flags.Json = False,
    as_csv: Csv = False,
    out: Out = None,
    format: Annotated[
        TableFormat | None, Option(description="Make a table for each recording.")
    ] = None,
    out_dir: Annotated[
        Path | None, Option(file_okay=False, description="The folder for --format's tables.")
    ] = None,
    resume: Resume = False,
    store: flags.Store = defaults.STORE,
    backbone: flags.Backbones = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Give each event's start, end, label and score. A bad file is reported, with exit status 1."""
    from auricle_cli.commands.audio.batch import Batch, audio_files
    from auricle_cli.commands.audio.results import EVENTS, Results
    from auricle_cli.commands.audio.tables import Tables

    thresholds, options = parse_thresholds(threshold), flags.event_options(context)
    if format and (out or as_json or as_csv):
        raise BadParameter("--format goes with --out-dir, and not with --out, --json or --csv.")
    if out_dir and not format:
        raise BadParameter("--out-dir needs --format.")
    paths, (target, (task,)) = audio_files(audio), open_target(context, [task])
    if format:
        batch = Batch(paths, Tables(audio, paths, format, out_dir, channel, resume=resume), target)
    else:
        batch = Batch(paths, Results(EVENTS, task, out, as_json, as_csv, resume), target)
    find = partial(target.detect, task=task, threshold=thresholds, version=version, **options)
    if thresholds:  # they are checked before the audio, and a wrong one is no file's fault
        with suppress(BadAudio):
            find(b"")
    batch.run(lambda files: [find(file, channel=channel) for file in files], together=False)

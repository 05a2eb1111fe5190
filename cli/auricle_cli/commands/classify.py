"""`auricle classify` and `auricle detect`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from auricle import defaults
from auricle.api.names import check_task_id
from auricle.api.operating_point import parse_thresholds
from auricle.errors import BadAudio
from auricle_cli import flags
from auricle_cli.target import open_target

Audio = Annotated[list[Path], Argument(help="Files, or folders to search.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Out = Annotated[Path | None, Option(dir_okay=False, help="Write to this .csv or .jsonl file.")]
Resume = Annotated[bool, Option("--resume", help="Skip the files that --out has results for.")]


def classify(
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
    from auricle_cli.batch import Batch
    from auricle_cli.results import LABELS, Results

    results = Results(LABELS, check_task_id(task), out, as_json, as_csv, resume)
    batch, target = Batch(audio, results), open_target(url, store, backbone, device, precision)
    batch.run(
        lambda paths: [
            outcome.result or outcome.error
            for outcome in target.classify_many(
                paths, task, top_k=top_k, version=version, channel=channel
            )
        ],
        together=True,
    )


def detect(
    audio: Audio,
    task: flags.Task,
    url: flags.UrlOrHere = None,
    threshold: flags.Threshold = None,
    keep_steady: flags.KeepSteady = False,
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
    """Give each event's start, end, label and score. A bad file is reported, with exit status 1."""
    from auricle_cli.batch import Batch
    from auricle_cli.results import EVENTS, Results

    thresholds = parse_thresholds(threshold)
    results = Results(EVENTS, check_task_id(task), out, as_json, as_csv, resume)
    batch, target = Batch(audio, results), open_target(url, store, backbone, device, precision)
    find = partial(
        target.detect, task=task, threshold=thresholds, keep_steady=keep_steady, version=version
    )
    if thresholds:  # they are checked before the audio, and a wrong one is no file's fault
        with suppress(BadAudio):
            find(b"")
    batch.run(lambda paths: [find(path, channel=channel) for path in paths], together=False)

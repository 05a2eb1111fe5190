"""`auricle listen`."""

import os
import signal
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import Annotated

from typer import Context, Option

from auricle import defaults
from auricle.api.operating_point import parse_thresholds
from auricle_cli import flags
from auricle_cli.commands.audio.target import open_target
from auricle_cli.console import say, say_json, warn


def listen(
    context: Context,
    task: Annotated[list[str], Option(description="A task's ID, or a task file. Repeatable.")],
    url: flags.UrlOrHere = None,
    microphone: Annotated[
        str | None, Option(description="Its number or part of its name, or `default`.")
    ] = None,
    sample_rate: Annotated[
        int | None, Option(ge=1, description="The rate of raw 16-bit samples, or the microphone's.")
    ] = None,
    channels: Annotated[
        int, Option(ge=1, description="Channels in raw samples, or the microphone's.")
    ] = 1,
    threshold: flags.Threshold = None,
    max_gap: flags.MaxGap = None,
    min_duration: flags.MinDuration = None,
    min_windows: flags.MinWindows = None,
    edge_db: flags.EdgeDb = None,
    keep_steady: flags.KeepSteady = None,
    keep_uncertain: flags.KeepUncertain = False,
    top_k: flags.TopK = defaults.TOP_K,
    version: flags.Version = None,
    channel: flags.Channel = None,
    as_json: Annotated[
        bool, Option("--json", description="Print windows too, as JSON lines.")
    ] = False,
    store: flags.Store = defaults.STORE,
    backbone: flags.Backbones = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Print the events in the audio that is piped in, or else in the microphone's."""
    from auricle_cli.commands.audio.live import from_microphone, from_pipe

    thresholds, options = parse_thresholds(threshold), flags.event_options(context)
    target, tasks = open_target(context, task)
    if microphone or sys.stdin.isatty():
        live = from_microphone(microphone, sample_rate, channels, channel)
    else:
        # Unbuffered, as a thread that holds the buffer's lock would abort Python's exit.
        live = from_pipe(os.fdopen(0, "rb", 0, closefd=False), sample_rate, channels, channel)
    for message in target.stream(
        _until_interrupted(live.chunks),
        tasks,
        sample_rate=live.sample_rate,
        channels=live.channels,
        encoding=live.encoding,
        top_k=top_k,
        threshold=thresholds,
        version=version,
        channel=live.channel,
        **options,
    ):
        if as_json:
            say_json(message.model_dump())
        elif message.type == "event":
            times = f"{message.start_s:.3f}", f"{message.end_s:.3f}"
            whose = [message.task] if len(tasks) > 1 else []
            say(*times, message.label, f"{message.score:.3f}", message.status, *whose)
        elif message.type == "warning":
            warn(f"{message.task}: {message.message}" if len(tasks) > 1 else message.message)


def _until_interrupted(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The first Ctrl-C ends the audio, so that an event in progress is printed. The next exits."""
    interrupted = False

    def stop(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, stop)
    return takewhile(lambda _: not interrupted, chunks)

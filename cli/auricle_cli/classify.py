"""`auricle classify`."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import auricle
from auricle import defaults
from auricle.audio.files import is_audio, visible_files
from auricle.cells import plain
from auricle.errors import BadAudio, BadRequest, TooLarge
from auricle.names import check_task_id
from auricle_cli import flags
from auricle_cli.console import say, say_json, warn

_AT_ONCE = 4  # so that reading and decoding overlap the backbone's passes


def classify(
    audio: Annotated[list[Path], Argument(help="Files, or folders to search.")],
    task: Annotated[str, Option(help="The task's ID.")],
    url: Annotated[
        str | None, Option(envvar="AURICLE_URL", help="A server. Default: run in this process.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="Predictions in the JSON.")] = defaults.TOP_K,
    version: Annotated[int | None, Option(min=1, help="Default: the live one.")] = None,
    channel: Annotated[int | None, Option(min=0, help="From 0. Default: a mix.")] = None,
    as_json: flags.Json = False,
    store: flags.Store = defaults.STORE,
    backbone: flags.Backbone = defaults.BACKBONE,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Print each file's label, score and status. A bad file is reported, with exit status 1."""
    check_task_id(task)
    paths = list(_files(audio))
    target = (
        auricle.Client(url)
        if url
        else auricle.Local(store, backbone=backbone, device=device, precision=precision)
    )
    failed = False
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        work = partial(target.classify, task=task, top_k=top_k, version=version, channel=channel)
        jobs = deque((path, threads.submit(work, path)) for path in paths)
        while jobs:
            path, job = jobs.popleft()
            try:
                reply = job.result()
            except (BadAudio, BadRequest, TooLarge, OSError) as error:
                failed = True
                warn(f"{plain(path)}: {getattr(error, 'strerror', None) or error}")
                continue
            if as_json:
                say_json({"file": str(path), **reply.model_dump()})
                continue
            say(path, reply.label or "-", f"{reply.score or 0:.3f}", reply.status)
            for warning in reply.warnings:
                warn(f"{plain(path)}: {warning}")
    finally:
        threads.shutdown(cancel_futures=True)
    raise Exit(failed)


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = list(visible_files(path))
        audio = list(filter(is_audio, found))
        if not audio:
            raise BadRequest(f"{path} holds no audio files. Name files to try them regardless.")
        if others := len(found) - len(audio):
            warn(f"{plain(path)}: passing over {others} files that are not named as audio.")
        yield from audio

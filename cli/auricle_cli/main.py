"""The entry point. Commands import what they need when they run, so that help is instant."""

import logging
import os
import sys

import typer

from auricle.errors import AuricleError
from auricle_cli.commands import keys, tasks
from auricle_cli.commands.audio.classify import classify, detect
from auricle_cli.commands.audio.listen import listen
from auricle_cli.commands.audio.search import search
from auricle_cli.commands.export import export
from auricle_cli.commands.measure import evaluate, tune
from auricle_cli.commands.review import review
from auricle_cli.commands.serve import serve
from auricle_cli.commands.study import study
from auricle_cli.commands.train import train
from auricle_cli.console import warn

app = typer.Typer(
    description="Many audio classifiers from frozen spectrogram transformers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve)
app.command()(train)
app.command("eval")(evaluate)
app.command()(tune)
app.command()(export)
app.command()(study)
app.command()(classify)
app.command()(detect)
app.command()(listen)
app.command()(search)
app.command()(review)
app.add_typer(tasks.app, name="tasks")
app.add_typer(keys.app, name="keys")


def main() -> None:
    # NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the other's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    log = logging.getLogger("auricle")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except (AuricleError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            warn(f"Error: {error.filename2 or error.filename}: {error.strerror}.")
        else:
            warn(f"Error: {error}")
        sys.exit(1)

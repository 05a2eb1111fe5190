"""`auricle review`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, launch

from auricle_cli import flags
from auricle_cli.commands.audio.search import IndexFolder
from auricle_cli.console import say, warn


def review(
    recordings: Annotated[
        list[Path], Argument(exists=True, description="Audio files, or folders.")
    ],
    example: Annotated[
        Path | None, Option(exists=True, dir_okay=False, description="A clip of the sound to find.")
    ] = None,
    task: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, description="A task file, to start from its detections."
        ),
    ] = None,
    labels: Annotated[
        Path,
        Option(dir_okay=False, description="The table of decisions. An earlier one is continued."),
    ] = Path("labels.csv"),
    port: Annotated[
        int, Option(ge=0, le=65535, description="Default: a free one.", show_default=False)
    ] = 0,
    browser: Annotated[bool, Option(description="Open the page, when run from a terminal.")] = True,
    index: IndexFolder = None,
    backbone: Annotated[str | None, Option(description="The Whisper that indexes.")] = None,
    device: flags.Device = "auto",
) -> None:
    """Go from one example to a task, by answering yes or no in a local web page."""
    from auricle_workbench.review.session import Options, Session
    from auricle_workbench.review.web.app import serve

    session = Session(Options(recordings, labels, example, task, index, backbone, device))

    def ready(url: str, single_use_url: str) -> None:
        say(f"Review at {url}")
        warn(f"Each decision is saved at once in {labels}. Press Ctrl-C to stop.")
        if browser and sys.stdout.isatty():
            launch(single_use_url)

    serve(session, port, ready)

"""auricle search"""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from auricle import defaults
from auricle.api.escaping import plain
from auricle_cli import flags
from auricle_cli.commands.audio.batch import audio_files
from auricle_cli.console import Shown, say, say_json, warn

IndexFolder = Annotated[
    Path | None,
    Option(metavar="DIR", description="Where the index is kept. Default: in the user's cache."),
]


def search(
    clip: Annotated[
        Path, Argument(description="One example of the sound. Its first minute is used.")
    ],
    recordings: Annotated[list[Path], Argument(description="Audio files, or folders of them.")],
    top: Annotated[int, Option(ge=1, description="How many hits.")] = 10,
    index: IndexFolder = None,
    as_json: flags.Json = False,
    backbone: Annotated[str, Option(description="A folder, or a model's name.")] = defaults.WHISPER,
    device: flags.Device = "auto",
) -> None:
    """Find the moments in recordings that sound like a clip, the best first.

    The recordings are indexed once. Later searches read only the files that are new or have
    changed. Exits with status 1 if any file was bad.
    """
    from auricle_workbench.index import Index
    from auricle_workbench.search import search
    from auricle_workbench.spans import Span

    example = Span(clip, 0, math.inf)
    given = {path.absolute(): path for path in audio_files(recordings)}
    opened = Index.open(
        list(given), index, backbone=backbone, device=device, example=example, progress=Shown()
    )
    notes = opened.problems | {x.path: x.warnings for x in opened.files if x.warnings}
    for path, note in notes.items():
        warn(f"{plain(given[path])}: {note}")
    for hit in search(opened, example, top):
        span, file = hit.span, str(given[hit.span.file])
        if as_json:
            score = round(hit.score, 4)
            say_json({"file": file, "start_s": span.start_s, "end_s": span.end_s, "score": score})
        else:
            say(file, f"{span.start_s:.2f}", f"{span.end_s:.2f}", f"{hit.score:.3f}")
    if opened.files and not len(opened):
        warn("The recordings hold nothing but digital silence.")
    raise Exit(bool(opened.problems))

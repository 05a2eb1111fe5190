"""A table of events for each recording, as Raven or Audacity opens it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from auricle.api.escaping import plain
from auricle.api.event_tables import TableFormat, event_table
from auricle.api.replies import Detection
from auricle.atomic import drafted
from auricle.errors import BadRequest
from auricle_cli.commands.audio.results import Answer
from auricle_cli.console import warn

_ENDINGS = {"raven": ".Table.1.selections.txt", "audacity": ".labels.txt", "csv": ".events.csv"}


class Tables:
    """With no folder, the one recording's table is printed."""

    def __init__(
        self,
        named: Sequence[Path],
        recordings: Sequence[Path],
        format: TableFormat,
        folder: Path | None,
        channel: int | None,
        *,
        resume: bool,
    ) -> None:
        self._format, self._channel = format, channel
        if folder is None and len(recordings) > 1:
            raise BadRequest("Each recording gets a table of its own. Give --out-dir.")
        self._places = _places(named, recordings, folder, _ENDINGS[format]) if folder else {}
        self._done = {path for path, place in self._places.items() if place.exists()}
        if self._done and not resume:  # it may hold somebody's corrections
            raise BadRequest(
                f"{self._places[min(self._done)]} exists. To finish the same recordings, add "
                "--resume. For others, choose another --out-dir."
            )
        if self._done:
            warn(f"Skipping {len(self._done)} recordings whose names have a table in {folder}.")

    def has(self, path: Path) -> bool:
        return path in self._done

    @contextmanager
    def writer(self) -> Iterator[Callable[[Path, Answer], None]]:
        yield self._write

    def _write(self, path: Path, answer: Answer) -> None:
        if not isinstance(answer, Detection):
            return
        table = event_table(answer, self._format, self._channel)
        if (place := self._places.get(path)) and place.exists():
            warn(f"{plain(place)} has appeared meanwhile, and is kept.")
        elif place:
            place.parent.mkdir(parents=True, exist_ok=True)
            with drafted(place) as draft:
                draft.write_text(table, "utf-8", newline="")
        else:
            print(table, end="", flush=True)


def _places(
    named: Sequence[Path], recordings: Sequence[Path], folder: Path, ending: str
) -> dict[Path, Path]:
    """The recordings' folders are mirrored. If two in one share a stem, all keep their suffix."""
    whole = {path: Path(os.path.abspath(path)) for path in recordings}
    # From what the user named, so that a table stays where it is as a folder grows.
    root = os.path.commonpath([os.path.abspath(x if x.is_dir() else x.parent) for x in named])
    stems = defaultdict(list)
    for path in set(whole.values()):
        stems[path.parent].append(path.stem.casefold())
    crowded = {parent for parent, own in stems.items() if len(set(own)) < len(own)}
    places = {}
    for given, path in whole.items():
        name = path.name if path.parent in crowded else path.stem
        places[given] = folder / path.parent.relative_to(root) / (name + ending)
    return places

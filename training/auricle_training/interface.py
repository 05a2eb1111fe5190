"""`auricle.train`: what the command does, for a program or a notebook."""

import html
import inspect
import os
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from auricle.api.names import check_task_id
from auricle.api.schema import describe
from auricle.atomic import drafted
from auricle.errors import BadData, BadRequest
from auricle.one_task import Task, task_path
from auricle_training import train as training
from auricle_training.data.read import read_data
from auricle_training.data.tables.table import Table
from auricle_training.measure.events.curves import event_headline
from auricle_training.measure.metrics import headline
from auricle_training.options import Method, Options
from auricle_training.progress import Progress, Shown

if TYPE_CHECKING:
    from pandas import DataFrame

PathName = str | os.PathLike[str]


class Report(str):
    """The training report's HTML. A notebook shows it as a page."""

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 40rem; border: 0"
        return (
            f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(self)}"></iframe>'
        )


class TrainedTask(Task):
    """Its figures are in `manifest.evidence`."""

    def __init__(self, file: Path, options: Options) -> None:
        super().__init__(file, backbone=options.backbone, device=options.device)
        self.report = Report(training.report_path(file).read_text("utf-8"))

    def __repr__(self) -> str:
        evidence = self.manifest.evidence
        events = [event_headline(evidence.events)] if evidence.events else []
        return "\n".join([super().__repr__(), *events, headline(evidence)])

    def save(self, path: PathName | None = None) -> Path:
        """With its report beside it. In a folder, and by default this one, it takes its ID."""
        out = super().save(path)
        with drafted(training.report_path(out)) as draft:
            draft.write_text(self.report, "utf-8")
        return out


def train(
    data: "PathName | DataFrame",
    task: str,
    *,
    method: Method = "auto",
    negatives: PathName | Iterable[PathName] = (),
    out: PathName | None = None,
    root: PathName | None = None,
    group_by: str | None = None,
    label_from: str | None = None,
    label_column: str | None = None,
    file_pattern: str | None = None,
    quiet: bool = False,
    **options: Any,
) -> TrainedTask:
    """Train a task on a folder, a table's file or a DataFrame, as `auricle train` does.

    A DataFrame has a table's columns, such as `file` and `label`. Its paths start at `root`, or
    else at the current folder. In place of a path it may hold a file's bytes, or an array whose
    rate is in a column `sample_rate` or in that argument. Rows that a column `file` then says are
    from one recording stay on one side of each split.

    Nothing is kept until the task is saved. With `out`, the task and its report are written there,
    and the same call resumes a run that was stopped.

    The command's other flags are arguments too: `epochs`, `window_s`, `sample_rate`, `keep_level`,
    `background`, `foreground`, `test_fold`, `start_from`, `drop_labels`, `teacher`, `profile`,
    `attention`, `backbone`, `device`, `credit` and `seed`.
    """
    check_task_id(task)
    progress = Progress() if quiet else Shown()
    with TemporaryDirectory(prefix="auricle-") as folder:
        source, rate = _source(data, root, Path(folder), options.pop("sample_rate", None))
        checked = _options(
            task=task, method=method, negatives=negatives, sample_rate=rate, **options
        )
        clips = read_data(
            source,
            group_by,
            label_from=label_from,
            label_column=label_column,
            file_pattern=file_pattern,
        )
        progress.say(clips.summary)
        file = task_path(out or folder, task)
        training.train(clips, checked, file, progress, interim=bool(out))
        return TrainedTask(file, checked)


def _source(
    data: Any, root: PathName | None, scratch: Path, rate: int | None
) -> tuple[Path | Table, int | None]:
    """And the task's sample rate: none, if the one that was given is that of the data's arrays."""
    if isinstance(data, str | os.PathLike):
        if root is not None:
            raise BadRequest("root is for a DataFrame. A table's paths start at its own folder.")
        return Path(data).expanduser(), rate
    if not hasattr(data, "iloc") or data.ndim != 2:
        raise BadData(
            f"The data has the type {type(data).__name__}. Give the path of a folder or a table, "
            "or a pandas DataFrame with the columns `file` and `label`."
        )
    from auricle_training.data.layouts.frames import FrameReader  # pandas is an extra

    reader = FrameReader(data, scratch, rate)
    return reader.table(Path(root or ".").expanduser()), None if reader.used_rate else rate


def _options(**given: Any) -> Options:
    known = [field.name for field in fields(Options)]
    if unknown := sorted(given.keys() - known):
        own = [name for name in inspect.signature(train).parameters if name != "options"]
        names = ", ".join(dict.fromkeys(own + known))
        raise BadRequest(f"train has no argument {unknown[0]!r}. It has {names}.")
    for name in given.keys() & {"negatives", "background", "foreground"}:
        values = given[name]
        given[name] = [values] if isinstance(values, str | os.PathLike) else values
    if isinstance(given.get("backbone"), os.PathLike):
        given["backbone"] = os.fspath(given["backbone"])
    try:
        return TypeAdapter(Options).validate_python(
            {x: v for x, v in given.items() if v is not None}
        )
    except ValidationError as error:
        raise BadRequest(f"An argument is not valid ({describe(error.errors())}).") from None

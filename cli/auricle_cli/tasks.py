"""`auricle tasks`: the tasks of a running server."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import auricle
from auricle import defaults
from auricle.errors import NotFound
from auricle_cli import flags
from auricle_cli.console import say, say_json, table

app = Typer(help="List, publish, roll back and delete a server's tasks.", no_args_is_help=True)

Task = Annotated[str, Argument(help="The task's ID.")]


@app.command("list")
def list_tasks(
    prefix: str = "", url: flags.Url = defaults.URL, as_json: flags.Json = False
) -> None:
    """The live tasks."""
    tasks = list(auricle.Client(url).tasks(prefix))
    if as_json:
        say_json({"tasks": [task.model_dump() for task in tasks]})
        return
    rows = ((t.task, t.version, len(t.labels), t.error or _percent(t.accuracy)) for t in tasks)
    table(("task", "version", "labels", "accuracy"), rows)


@app.command()
def show(task: Task, url: flags.Url = defaults.URL, as_json: flags.Json = False) -> None:
    """A task's labels, accuracy and versions."""
    found = auricle.Client(url).task(task)
    if as_json:
        say_json(found.model_dump(mode="json"))
        return
    say(found.error or f"{task}: accuracy {_percent(found.accuracy)}")
    say(f"Labels: {', '.join(found.labels)}")
    rows = (
        (
            v.version,
            f"{v.published_at:%F %T %Z}",
            v.digest[:12],
            "live" * (v.version == found.version),
        )
        for v in found.versions
    )
    table(("version", "published", "digest", ""), rows)


@app.command()
def publish(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A task file.")],
    task: Annotated[str | None, Option(help="Default: the ID in the file.")] = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Make a task file the live version."""
    reply = auricle.Client(url).publish(file, task)
    say(f"{reply.task} version {reply.version} {'is' if reply.created else 'was already'} live")


@app.command()
def rollback(
    task: Task,
    version: Annotated[int | None, Option(min=1, help="Default: the one before the live.")] = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Make an earlier, or a later, version live."""
    client = auricle.Client(url)
    if version is None:
        found = client.task(task)
        if not (earlier := [v.version for v in found.versions if v.version < found.version]):
            raise NotFound(f"{task} has no version before {found.version}.")
        version = max(earlier)
    say(f"{task} version {client.make_live(task, version).version} is live")


@app.command()
def delete(task: Task, url: flags.Url = defaults.URL) -> None:
    """Stop serving a task."""
    auricle.Client(url).delete(task)
    say(f"{task} is deleted")


def _percent(share: float | None) -> str:
    return "unmeasured" if share is None else f"{share:.1%}"

"""`auricle tasks`: the tasks of a running server, and copying them between stores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import auricle
from auricle import defaults
from auricle.errors import BadSetting, Conflict, NotFound, StoreError
from auricle_cli import flags
from auricle_cli.console import say, say_json, table, warn

if TYPE_CHECKING:
    from auricle.api.replies import TaskDetail

app = Typer(
    description="Publish, roll out, roll back and delete a server's tasks.", no_args_is_help=True
)

Task = Annotated[str, Argument(description="The task's ID.")]
Candidate = Annotated[int, Argument(ge=1, description="A stored version that is not live.")]
Share = Annotated[float, Option(description="The share of requests: over 0, and up to 1.")]
Revision = Annotated[
    int | None,
    Option("--if-match", ge=0, description="Refuse unless the task is at this revision."),
]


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
    """A task's labels, accuracy, versions and roll-out."""
    found = auricle.Client(url).task(task)
    if as_json:
        say_json(found.model_dump(mode="json"))
        return
    say(found.error or f"{task}: accuracy {_percent(found.accuracy)}, revision {found.revision}")
    say(f"Labels: {', '.join(found.labels)}")
    rows = (
        (
            v.version,
            f"{v.published_at:%F %T %Z}",
            v.published_by,
            _percent(v.accuracy),
            v.digest[:12],
            "live" * (v.version == found.version),
        )
        for v in found.versions
    )
    table(("version", "published", "by", "accuracy", "digest", ""), rows)
    _say_rollout(found)


@app.command()
def log(task: Task, url: flags.Url = defaults.URL, as_json: flags.Json = False) -> None:
    """Who did what to a task, and when."""
    entries = list(auricle.Client(url).log(task))
    if as_json:
        say_json({"entries": [entry.model_dump(mode="json") for entry in entries]})
        return
    shown = {"version", "versions", "live", "mode", "share"}
    rows = (
        (
            e.revision,
            f"{e.at:%F %T %Z}",
            e.by,
            e.event,
            " ".join(f"{name}={value}" for name, value in e if name in shown),
        )
        for e in entries
    )
    table(("revision", "at", "by", "event", ""), rows)


@app.command()
def publish(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, description="A task file.")],
    task: Annotated[str | None, Option(description="Default: the ID in the file.")] = None,
    live: Annotated[bool, Option(description="--no-live stores it for a roll-out.")] = True,
    revision: Revision = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Add a task file as the next version."""
    reply = auricle.Client(url).publish(file, task, live=live, revision=revision)
    state = "live" if reply.live else "stored, and not live"
    say(f"{reply.task} version {reply.version} {'is' if reply.created else 'was already'} {state}")
    if change := reply.labels_changed:
        warn(f"The labels changed. Added: {change.added}. Removed: {change.removed}.")


@app.command()
def shadow(
    task: Task,
    version: Candidate,
    share: Share = 1,
    revision: Revision = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Send a version a copy of the requests. Nobody gets its answers."""
    _say_rollout(
        auricle.Client(url).start_rollout(task, version, "shadow", share, revision=revision)
    )


@app.command()
def canary(
    task: Task,
    version: Candidate,
    share: Share = 0.1,
    revision: Revision = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Let a version answer a share of the requests."""
    _say_rollout(
        auricle.Client(url).start_rollout(task, version, "canary", share, revision=revision)
    )


@app.command()
def promote(task: Task, revision: Revision = None, url: flags.Url = defaults.URL) -> None:
    """Make the canary or the shadow live."""
    client = auricle.Client(url)
    found = client.task(task)
    if found.rollout is None:
        raise NotFound(f"{task} has no roll-out. Use `auricle tasks rollback --version N`.")
    seen = found.revision if revision is None else revision
    _say_live(client.make_live(task, found.rollout.version, revision=seen))


@app.command()
def rollback(
    task: Task,
    version: Annotated[int | None, Option(ge=1, description="Any stored version.")] = None,
    revision: Revision = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Stop a roll-out if there is one, or else go back to the version that was live before."""
    client = auricle.Client(url)
    if version is None:
        found = client.task(task)
        revision = found.revision if revision is None else revision
        if found.rollout:
            _say_live(client.stop_rollout(task, revision=revision))
            return
        # Never forward, so that a second roll-back does not bring the bad version back.
        if found.previous is None or found.previous > found.version:
            raise NotFound(
                f"{task} has no version before {found.version}. Name one with --version."
            )
        version = found.previous
    _say_live(client.make_live(task, version, revision=revision))


@app.command()
def delete(task: Task, revision: Revision = None, url: flags.Url = defaults.URL) -> None:
    """Stop serving a task. It can be restored until it is pruned."""
    auricle.Client(url).delete(task, revision=revision)
    say(f"{task} is deleted")


@app.command()
def restore(task: Task, revision: Revision = None, url: flags.Url = defaults.URL) -> None:
    """Serve a deleted task again."""
    _say_live(auricle.Client(url).restore(task, revision=revision))


@app.command()
def prune(
    task: Task,
    keep: Annotated[
        int, Option(ge=0, description="How many unused versions to keep.")
    ] = defaults.KEEP,
    revision: Revision = None,
    url: flags.Url = defaults.URL,
) -> None:
    """Remove old versions for good, or every version of a deleted task."""
    pruned = auricle.Client(url).prune(task, keep, revision=revision).pruned
    say(f"{task}: pruned {', '.join(map(str, pruned)) or 'nothing'}")


@app.command()
def copy(
    source: Annotated[str, Argument(description="A store: a folder, or s3://BUCKET/PREFIX.")],
    target: Annotated[str, Argument(description="The store to copy to. It is made if it is new.")],
    prefix: Annotated[str, Option(description="Only the tasks whose IDs start with this.")] = "",
    keys: Annotated[bool, Option("--keys", description="Copy the keys too.")] = False,
) -> None:
    """Copy tasks, with their versions and logs, between stores. Run it again to catch up."""
    from auricle.store.store import Store

    old, new = Store(source), Store(target)
    if not old.exists():
        raise BadSetting(f"{source} is not a store: it has no store.json. Check the name.")
    tasks = [task for task in old.task_ids() if task.startswith(prefix)]
    if prefix and not tasks:
        raise NotFound(f"No task in {source} starts with {prefix!r}.")
    new.initialise([])
    if keys:  # first, so that the tasks are never there without them
        new.keys.copy(old.keys)
    elif old.keys.current().on and not new.keys.current().on:
        warn("The source has keys, and the target has none. --keys copies them.")
    failed = False
    for task in tasks:
        try:
            change = new.copy(old, task)
        except (Conflict, StoreError) as error:
            failed = True
            warn(f"{task}: {error}")
        else:
            state = "copied to" if change.made else "already at"
            say(f"{task}: {state} revision {change.after.revision}")
    raise Exit(failed)


def _say_live(found: TaskDetail) -> None:
    say(f"{found.task} version {found.version} is live")


def _say_rollout(found: TaskDetail) -> None:
    if rollout := found.rollout:
        counts = rollout.agreement
        say(
            f"Version {rollout.version} is a {rollout.mode} on {rollout.share:.1%} of requests. It "
            f"agreed on {counts.agreed} of {counts.compared}; {counts.dropped} were not compared."
        )


def _percent(share: float | None) -> str:
    return "unmeasured" if share is None else f"{share:.1%}"

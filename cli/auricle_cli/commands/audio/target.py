"""Where a command's audio goes: to a server, or to a backbone in this process."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from typer import Context

import auricle
from auricle import defaults
from auricle.api.calls import Calls
from auricle.api.names import check_task_ids, is_task_id
from auricle.errors import BadRequest


def open_target(context: Context, tasks: Sequence[str]) -> tuple[Calls, list[str]]:
    """With each task's ID. A task file runs in this process, and is published nowhere."""
    flags: dict[str, Any] = context.params
    engine = {"device": flags["device"], "precision": flags["precision"]}
    backbones = list(flags["backbone"] or ())

    def usual() -> Calls:
        if flags["url"]:
            return auricle.Client(flags["url"])
        store = flags["store"]
        if store == defaults.STORE and not Path(store).exists():  # so none is left behind
            store = context.with_resource(TemporaryDirectory(prefix="auricle-"))
        return auricle.Local(store, backbone=backbones, **engine)

    if not any(map(_is_file, tasks)):
        ids = check_task_ids(tasks)
        return usual(), ids
    if flags["version"]:
        raise BadRequest("A task file has no versions. Leave out --version.")

    from auricle.task.file import TaskFile

    files = [Path(x).read_bytes() if _is_file(x) else usual().download(x) for x in tasks]
    manifests = [TaskFile.from_bytes(data).manifest for data in files]
    ids = [m.task if _is_file(x) else x for x, m in zip(tasks, manifests, strict=True)]
    if len(set(ids)) < len(ids):
        raise BadRequest("Two of the tasks have the same ID. Try them one at a time.")
    if not backbones:  # only a file that the user named may choose what is downloaded
        own = (m for x, m in zip(tasks, manifests, strict=True) if _is_file(x))
        backbones = [backbone for m in own for backbone in m.find_backbones().given]

    from auricle.local import Unpublished

    local = Unpublished(dict(zip(ids, files, strict=True)), backbone=backbones, **engine)
    context.with_resource(local.folder)
    return local, ids


def _is_file(task: str) -> bool:
    """A file that happens to have a task's name, such as `esc50`, is not taken for it."""
    return task.endswith(".safetensors") or (not is_task_id(task) and Path(task).is_file())

"""The rules for task and key names, which become folder names, URL paths and metric labels."""

import re
from collections.abc import Sequence

from auricle.defaults import MAX_TASKS
from auricle.errors import BadRequest

_PART = r"[a-z0-9][a-z0-9_-]{0,62}"
TASK_ID = rf"^({_PART}\.)?{_PART}$"
KEY_NAME = rf"^{_PART}$"
ADMIN = "admin"  # what the logs call the holder of the admin token
EVERY_NAMESPACE = "*"
NAMESPACE = rf"^(\*|{_PART})?$"  # empty for the tasks that have none


def is_task_id(text: str) -> bool:
    return re.fullmatch(TASK_ID, text) is not None


def check_task_id(task: str) -> str:
    if not is_task_id(task):
        raise BadRequest(
            f"{task[:140]!r} is not a task ID. Use [namespace.]name, such as acme.wakeword: each "
            "part is 1 to 63 lower-case letters, digits, - or _, and starts with a letter or digit."
        )
    return task


def check_task_ids(tasks: str | Sequence[str]) -> list[str]:
    """Without repeats, in order."""
    names = list(dict.fromkeys([tasks] if isinstance(tasks, str) else tasks))
    if not 1 <= len(names) <= MAX_TASKS:
        raise BadRequest(f"Name 1 to {MAX_TASKS} tasks in one request, not {len(names)}.")
    return list(map(check_task_id, names))


def in_namespace(task: str, namespace: str) -> bool:
    return namespace in (EVERY_NAMESPACE, task.rpartition(".")[0])


def check_key_name(name: str) -> str:
    if not re.fullmatch(KEY_NAME, name):
        raise BadRequest(f"{name[:80]!r} is not the name of a key. See `auricle keys list`.")
    return name

"""The rule for task IDs, which become folder names, URL paths and metric labels."""

import re

from auricle.errors import BadRequest

_PART = r"[a-z0-9][a-z0-9_-]{0,62}"
TASK_ID = rf"^({_PART}\.)?{_PART}$"


def is_task_id(text: str) -> bool:
    return re.fullmatch(TASK_ID, text) is not None


def check_task_id(task: str) -> str:
    if not is_task_id(task):
        raise BadRequest(
            f"{task[:140]!r} is not a task ID. Use [namespace.]name, such as acme.wakeword: each "
            "part is 1 to 63 lower-case letters, digits, - or _, and starts with a letter or digit."
        )
    return task

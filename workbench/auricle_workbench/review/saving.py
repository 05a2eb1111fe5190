"""Where a review's task goes. No earlier file or label is lost unless the user says so."""

from contextlib import suppress
from pathlib import Path

from auricle.api.replies import Publication
from auricle.atomic import drafted
from auricle.client.client import Client
from auricle.errors import Conflict, NotFound, Unauthorized
from auricle.task.file import TaskFile
from auricle_training.data.messages import some


class TaskFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[Path, bytes] = {}

    def save(self, task: TaskFile, *, replace: bool) -> Path:
        path, data = self._folder / f"{task.manifest.task}.safetensors", task.to_bytes()
        if path.exists() and not replace and path.read_bytes() != self._written.get(path):
            raise Conflict(f"{path} is already there, from before this review.")
        with drafted(path) as draft:
            draft.write_bytes(data)
        self._written[path] = data
        return path


def publish(task: TaskFile, url: str, token: str, *, replace: bool) -> Publication:
    name = task.manifest.task
    with Client(url, token=token or None, retries=1) as client:
        try:
            with suppress(NotFound):
                live = client.task(name)
                lost = [x for x in live.labels if x not in task.manifest.label_names]
                if lost and not replace:
                    raise Conflict(
                        f"{name} is already live there, with labels that this task lacks: "
                        f"{some(lost)}. Its callers would no longer get them."
                    )
            return client.publish(task.to_bytes())
        except Unauthorized as error:
            message = "The server wants its admin token, or a key that may publish."
            raise Unauthorized(message) from error

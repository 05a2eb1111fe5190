"""What a study has found so far, on disk, so that it can stop at any time and go on."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from auricle.atomic import drafted


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def folder(self, *key: object) -> Path:
        """The folder for one piece of work. `key` holds all that the work depends on."""
        folder = self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def recall(self, folder: Path, find: Callable[[], Any], *, afresh: bool = False) -> Any:
        """What `find` returned, as JSON. It is called unless the folder has that already."""
        path = folder / "result.json"
        if afresh or not path.exists():
            with drafted(path) as draft:
                draft.write_text(json.dumps(find()))
        return json.loads(path.read_text())

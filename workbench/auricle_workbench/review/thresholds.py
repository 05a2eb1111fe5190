"""The thresholds that the user chose, kept beside the table so that they outlast the page."""

from pathlib import Path
from threading import Lock
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from auricle.api.schema import describe
from auricle.atomic import drafted
from auricle.errors import BadData

Threshold = Annotated[float, Field(gt=0, le=1)]

_BY_LABEL = TypeAdapter(dict[str, Threshold])


class Thresholds:
    def __init__(self, path: Path) -> None:
        self._path, self._writing = path, Lock()

    def read(self) -> dict[str, float]:
        try:
            return _BY_LABEL.validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValidationError as error:
            message = f"{self._path} is not valid ({describe(error.errors())}). Delete it."
            raise BadData(message) from error

    def choose(self, label: str, threshold: float) -> None:
        with self._writing, drafted(self._path) as draft:
            draft.write_bytes(_BY_LABEL.dump_json(self.read() | {label: threshold}, indent=2))

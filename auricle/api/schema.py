"""The base of everything that is read from a file, and one way to say what was wrong with it."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from auricle.errors import BadRequest


class Closed(BaseModel):
    """Immutable, and refuses a field that this release does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's first few errors on one line."""
    lines = (
        f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ") for error in errors
    )
    return "; ".join(list(lines)[:5]).replace("Value error, ", "")


def checked[M: BaseModel](model: type[M], /, **fields: Any) -> M:
    """Build a model from what a caller gave."""
    try:
        return model(**fields)
    except ValidationError as error:
        raise BadRequest(f"The request is not valid ({describe(error.errors())}).") from error

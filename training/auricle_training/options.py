"""What a user can ask of a training run. Whatever is left as None follows from the clips."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from auricle.errors import BadRequest
from auricle.model.profile import Attention, Purpose

Method = Literal["auto", "adapter", "linear", "anomaly", "sls"]
ProfileName = Literal["fast", "paper"]
WINDOWS_S, RATES = (0.05, 10), (1000, 384_000)  # the least and the most


def _existing(path: Path) -> Path:
    if not (path := path.expanduser()).exists():
        raise ValueError(f"{path} does not exist")
    return path


Existing = Annotated[Path, AfterValidator(_existing)]


@dataclass(frozen=True)
class Options:
    """`auricle.train` checks its arguments against these types."""

    task: str
    method: Method = "auto"
    profile: ProfileName | None = None
    attention: Attention | None = None
    backbone: str | None = None
    device: str = "auto"
    test_fold: int | None = None
    epochs: Annotated[int, Field(ge=1)] | None = None
    window_s: Annotated[float, Field(ge=WINDOWS_S[0], le=WINDOWS_S[1])] | None = None
    sample_rate: Annotated[int, Field(ge=RATES[0], le=RATES[1])] | None = None
    keep_level: bool = False
    background: tuple[str, ...] = ()
    foreground: tuple[str, ...] = ()
    negatives: tuple[Existing, ...] = ()
    start_from: Existing | None = None
    teacher: Existing | None = None
    drop_labels: bool = False
    credit: str = ""
    seed: Annotated[int, Field(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.epochs and self.method in ("linear", "anomaly"):
            raise BadRequest(f"--method {self.method} has no epochs.")

    @property
    def purpose(self) -> Purpose:
        if self.method == "anomaly" and self.profile != "paper":
            return "anomaly"
        return self.profile or "default"

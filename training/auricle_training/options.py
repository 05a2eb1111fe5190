"""What a user can ask of a training run. Whatever is left as None follows from the clips."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from auricle.model.profile import Attention, Purpose

Method = Literal["auto", "adapter", "linear", "anomaly", "sls"]
ProfileName = Literal["fast", "paper"]


@dataclass(frozen=True)
class Options:
    task: str
    method: Method = "auto"
    profile: ProfileName | None = None
    attention: Attention | None = None
    backbone: str | None = None
    device: str = "auto"
    test_fold: int | None = None
    epochs: int | None = None
    window_s: float | None = None
    sample_rate: int | None = None
    keep_level: bool = False
    background: tuple[str, ...] = ()
    foreground: tuple[str, ...] = ()
    negatives: tuple[Path, ...] = ()
    start_from: Path | None = None
    teacher: Path | None = None
    drop_labels: bool = False
    credit: str = ""
    seed: int = 0

    @property
    def purpose(self) -> Purpose:
        if self.method == "anomaly" and self.profile != "paper":
            return "anomaly"
        return self.profile or "default"

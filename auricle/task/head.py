"""Pooled features -> a window's scores -> one verdict for a clip. Training uses the same code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from auricle.api.replies import Status
from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Shapes, Tensors
from auricle.task.manifest import Manifest

Scores = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Scored:
    scores: Scores  # one for each label
    distance: float  # from the training audio. Within a classifier's limit, it may be overstated
    loudness: float


class Head(ABC):
    """Has a subclass for each kind of output."""

    exclusive: ClassVar[bool] = True  # its scores are from a softmax, and not from sigmoids
    supervised: ClassVar[bool] = True  # it has learnt from examples of each of its labels

    def __init__(self, manifest: Manifest, tensors: Tensors) -> None:
        self.manifest = manifest
        self.tensors = {
            name.removeprefix("head."): tensor.astype(np.float32)
            for name, tensor in tensors.items()
            if name.startswith("head.")
        }
        self.nbytes = sum(tensor.nbytes for tensor in self.tensors.values())
        self.thresholds = np.array([label.threshold for label in manifest.labels])

    @property
    def features(self) -> int:
        return len(self.tensors["centre"])

    @classmethod
    @abstractmethod
    def shapes(cls, manifest: Manifest, features: int, tensors: Tensors) -> Shapes:
        """What a file must hold. `tensors` gives the sizes that are free."""

    def score(self, features: Floats, loudness: float = 1) -> Scored:
        return self.score_together([features], [loudness])[0]

    def score_together(self, features: Sequence[Floats], loudness: Sequence[float]) -> list[Scored]:
        """Several windows, for one reading of the weights."""
        logits, distances = self._logits_and_distances(self._standard(features))
        scaled = logits.astype(np.float64) / self.manifest.temperature
        return list(map(Scored, map(self.probabilities, scaled), distances, loudness))

    def logits(self, features: Floats) -> Floats:
        """Before the temperature."""
        return self._logits_and_distances(self._standard([features]))[0][0]

    def _standard(self, features: Sequence[Floats]) -> Floats:
        z = np.array(features, np.float32)
        z -= self.tensors["centre"]
        z *= self.tensors["scale"]
        return z

    @staticmethod
    def probabilities(logits: Scores) -> Scores:
        return np.exp(logits - np.logaddexp.reduce(logits))

    def combine(self, windows: Sequence[Scored]) -> Scored | None:
        """A clip's scores from those of its windows that are not silent, if it has any."""
        if len(windows) < 2:
            return windows[0] if windows else None
        return self._combine(windows)

    def in_recording(self, scored: Scored, number: float) -> Scored:
        """The scores of a window that starts `number` windows into audio of unknown length."""
        return scored

    def best(self, scores: Scores) -> int:
        """The label to answer with."""
        return int(scores.argmax())

    def status(self, clip: Scored) -> Status:
        best = self.best(clip.scores)
        if self.manifest.labels[best].background:
            return "background"
        weak = clip.scores[best] < self.thresholds[best]
        return "uncertain" if weak or self.doubtful(clip) else "ok"

    def doubtful(self, scored: Scored) -> bool:
        """Whether the audio is unlike what the task was trained on."""
        least = self.manifest.min_lead
        return least is not None and lead(scored.scores) < least

    def found(self, scores: Scores, thresholds: Scores) -> NDArray[np.bool_]:
        """The labels that these scores speak for."""
        return np.arange(len(scores)) == scores.argmax()

    @abstractmethod
    def unsquashed(self, scores: Scores) -> Scores:
        """Scores, as values that move in step with the features."""

    @abstractmethod
    def gains(self) -> Floats:
        """How far each unsquashed value moves for noise of RMS 1 in the features."""

    @abstractmethod
    def _logits_and_distances(self, z: Floats) -> tuple[Floats, list[float]]:
        """For each row of standardised features."""

    @abstractmethod
    def _combine(self, windows: Sequence[Scored]) -> Scored: ...


def lead(scores: Scores) -> float:
    """The top logit, less the mean of all. A score only compares it with its nearest rivals."""
    logs = np.log(np.maximum(scores, 1e-300))
    return float(logs.max() - logs.mean())

"""Pooled features -> a window's scores -> one verdict for a clip. Training uses the same code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from auricle.api.replies import Status
from auricle.audio.front_end import Floats
from auricle.task.file import TaskFile
from auricle.task.manifest import Manifest

Scores = NDArray[np.float64]

FAINT = 1e-4  # 40 dB under the loudest window


@dataclass(frozen=True)
class Scored:
    scores: Scores  # one for each label
    distance: float  # from the training audio
    loudness: float


class Head:
    """Products go through einsum, as BLAS would wake threads that compete with the backbone's."""

    def __init__(self, file: TaskFile) -> None:
        self._manifest = file.manifest
        self._tensors = {
            name.removeprefix("head."): tensor.astype(np.float32)
            for name, tensor in file.tensors.items()
            if name.startswith("head.")
        }
        self.nbytes = sum(tensor.nbytes for tensor in self._tensors.values())

    def score(self, features: Floats, loudness: float = 1) -> Scored:
        manifest = self._manifest
        distance = self._distance(features) if manifest.max_distance else 0.0
        if manifest.output == "anomaly":
            assert manifest.max_distance is not None
            logits = np.array([0, np.log(max(distance, 1e-12) / manifest.max_distance)])
        else:
            logits = self.logits(features)
        logits = logits.astype(np.float64) / manifest.temperature
        if manifest.output == "sigmoid":
            return Scored(np.exp(-np.logaddexp(0, -logits)), distance, loudness)
        return Scored(np.exp(logits - np.logaddexp.reduce(logits)), distance, loudness)

    def logits(self, features: Floats) -> Floats:
        return (
            np.einsum("lf,f->l", self._tensors["weight"], self._standard(features))
            + self._tensors["bias"]
        )

    def gains(self) -> Floats:
        """How far each logit moves for noise of RMS 1 in the features.

        For softmax, that is from the logits' mean. For anomaly, the most that the distance moves.
        """
        gains: Floats
        scale = self._tensors["scale"]
        if self._manifest.output == "anomaly":
            gains = np.sqrt(np.square(scale).mean(keepdims=True))
        else:
            weight = self._tensors["weight"]
            if self._manifest.output == "softmax":
                weight = weight - weight.mean(0)
            weight = weight * scale
            gains = np.sqrt(np.einsum("lf,lf->l", weight, weight)) / self._manifest.temperature
        return gains

    def _standard(self, features: Floats) -> Floats:
        return (features - self._tensors["centre"]) * self._tensors["scale"]

    def _distance(self, features: Floats) -> float:
        z = self._standard(features)
        if self._manifest.output == "anomaly":
            return mahalanobis(z, self._tensors["axes"])
        examples = self._tensors["examples"]
        length = max(float(np.sqrt(np.einsum("f,f->", z, z))), 1e-12)
        return 1 - float(np.einsum("kf,f->k", examples, z).max()) / length  # examples are unit


def mahalanobis(z: Floats, axes: Floats) -> float:
    """The root mean square of standardised features, less what lies along the normal axes."""
    along = np.einsum("kf,f->k", axes, z)
    return float(np.sqrt(max(np.square(z).sum() - np.square(along).sum(), 0) / len(z)))


def combine(manifest: Manifest, windows: Sequence[Scored]) -> Scored | None:
    """A clip's scores from those of its windows that are not silent, if it has any."""
    if len(windows) < 2:
        return windows[0] if windows else None
    if manifest.output == "anomaly":
        return max(windows, key=lambda window: window.distance)
    labels = manifest.labels
    voters = [w for w in windows if not labels[w.scores.argmax()].background] or windows
    loudest = max(voters, key=lambda window: window.loudness)
    shares = np.array([window.loudness / loudest.loudness for window in voters])
    scores = np.stack([window.scores for window in voters])
    if manifest.output == "sigmoid":
        # Normalising makes faint noise as loud as a sound, so it gets no say.
        heard = shares >= (FAINT if manifest.front_end.level == "normalised" else 0)
        return Scored(scores[heard].max(0), loudest.distance, loudest.loudness)
    # Squared, so that one loud window outweighs hours that are 20 dB quieter.
    mean = np.average(scores, axis=0, weights=shares**2)
    if labels[mean.argmax()].background and not labels[loudest.scores.argmax()].background:
        return loudest  # different events split the vote
    return Scored(mean, loudest.distance, loudest.loudness)


def status_of(manifest: Manifest, clip: Scored) -> Status:
    best = int(clip.scores.argmax())
    if manifest.labels[best].background:
        return "background"
    weak = clip.scores[best] < manifest.labels[best].threshold
    return "uncertain" if weak or doubtful(manifest, clip) else "ok"


def doubtful(manifest: Manifest, scored: Scored) -> bool:
    """Whether the audio is unlike what the task was trained on."""
    if manifest.output != "anomaly" and scored.distance > (manifest.max_distance or np.inf):
        return True
    return manifest.min_lead is not None and lead(scored.scores) < manifest.min_lead


def lead(scores: Scores) -> float:
    """The top logit, less the mean of all. A score only compares it with its nearest rivals."""
    logs = np.log(np.maximum(scores, 1e-300))
    return float(logs.max() - logs.mean())

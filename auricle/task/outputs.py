"""The three kinds of output: one label, several at once, and normal or not."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Shapes, Tensors
from auricle.task.head import Head, Scored, Scores
from auricle.task.manifest import Manifest, Output
from auricle.task.products import products

MAX_ROWS = 5000  # of examples, or of axes
FAINT = 1e-4  # 40 dB under the loudest window
RARITY = 20  # an anomaly task alarms on one normal recording in this many
_FIRST_WINDOWS = 12
_ANOMALY_SHARE = 0.3  # its gain is a bound and not a typical value, so it needs less margin


class Classifier(Head):
    """A linear layer, and examples by which it knows familiar audio."""

    @classmethod
    def shapes(cls, manifest: Manifest, features: int, tensors: Tensors) -> Shapes:
        shapes = _standardising(features)
        shapes["head.weight"] = (len(manifest.labels), features)
        shapes["head.bias"] = (len(manifest.labels),)
        if manifest.max_distance is not None:
            shapes |= _rows("head.examples", features, tensors)
        return shapes

    def doubtful(self, scored: Scored) -> bool:
        far = scored.distance > (self.manifest.max_distance or np.inf)
        return far or super().doubtful(scored)

    def _logits_and_distances(self, z: Floats) -> tuple[Floats, list[float]]:
        logits = products(z, self.tensors["weight"]) + self.tensors["bias"]
        if not (limit := self.manifest.max_distance):
            return logits, [0.0] * len(z)
        # One example within the limit is enough. Training stores one a label, of unit length.
        examples, lengths = self.tensors["examples"], np.sqrt(np.vecdot(z, z)).clip(1e-12)
        own = (examples[label % len(examples)] for label in logits.argmax(1))
        distances = 1 - np.fromiter(map(np.vecdot, own, z), np.float64) / lengths
        if (far := distances > limit).any():
            distances[far] = 1 - products(z[far], examples).max(1) / lengths[far]
        return logits, distances.tolist()

    def _gains(self, common: Floats | float) -> Floats:
        """A label at a time, as a copy of the weights could take 500 MB."""
        rows = ((row - common) * self.tensors["scale"] for row in self.tensors["weight"])
        return np.fromiter(map(np.linalg.norm, rows), np.float32) / self.manifest.temperature

    def _voters(self, windows: Sequence[Scored]) -> tuple[Scored, Scores, list[Scores]]:
        """Of the windows with an event, or else of all: the loudest, their shares and scores."""
        voters = self._with_events(windows) or windows
        loudest = max(voters, key=lambda window: window.loudness)
        shares = np.array([window.loudness / loudest.loudness for window in voters])
        return loudest, shares, [window.scores for window in voters]

    def _with_events(self, windows: Sequence[Scored]) -> list[Scored]:
        return [window for window in windows if not self._is_background(window.scores)]

    def _is_background(self, scores: Scores) -> bool:
        return self.manifest.labels[self.best(scores)].background


class Softmax(Classifier):
    def unsquashed(self, scores: Scores) -> Scores:
        return np.log(scores) - np.log(scores).mean()

    def gains(self) -> Floats:
        return self._gains(self.tensors["weight"].mean(0))

    def _combine(self, windows: Sequence[Scored]) -> Scored:
        loudest, shares, scores = self._voters(windows)
        # Squared, so that one loud window outweighs hours that are 20 dB quieter.
        weights = shares**2
        mean = reduce(np.add, map(np.multiply, scores, weights)) / weights.sum()
        if self._is_background(mean) and not self._is_background(loudest.scores):
            return loudest  # different events split the vote
        return Scored(mean, loudest.distance, loudest.loudness)


class Sigmoid(Classifier):
    exclusive = False

    @staticmethod
    def probabilities(logits: Scores) -> Scores:
        return np.exp(-np.logaddexp(0, -logits))

    def best(self, scores: Scores) -> int:
        """An event that reaches its threshold comes before any background that it lies over.

        A format 1 file keeps its answer: the highest score.
        """
        first = self._reached(scores) & (self.manifest.format > 1)
        return int((scores + first).argmax())

    def _with_events(self, windows: Sequence[Scored]) -> list[Scored]:
        if not super()._with_events(windows):
            return []  # so all of them vote
        return [
            w for w in windows if self._reached(w.scores).any() or not self._is_background(w.scores)
        ]

    def _reached(self, scores: Scores) -> NDArray[np.bool_]:
        return self.found(scores, self.thresholds) & self._events

    @cached_property
    def _events(self) -> NDArray[np.bool_]:
        return np.array([x.threshold > 0 and not x.background for x in self.manifest.labels])

    def found(self, scores: Scores, thresholds: Scores) -> NDArray[np.bool_]:
        return scores >= thresholds

    def unsquashed(self, scores: Scores) -> Scores:
        return np.log(scores) - np.log1p(-scores)

    def gains(self) -> Floats:
        return self._gains(0)

    def _combine(self, windows: Sequence[Scored]) -> Scored:
        loudest, shares, scores = self._voters(windows)
        # Normalising makes faint noise as loud as a sound, so it gets no say.
        heard = shares >= (FAINT if self.manifest.front_end.level == "normalised" else 0)
        return Scored(
            reduce(np.maximum, compress(scores, heard)), loudest.distance, loudest.loudness
        )


class Anomaly(Head):
    supervised = False

    @classmethod
    def shapes(cls, manifest: Manifest, features: int, tensors: Tensors) -> Shapes:
        return _standardising(features) | _rows("head.axes", features, tensors)

    @property
    def limit(self) -> float:
        assert self.manifest.max_distance is not None  # the manifest requires it
        return self.manifest.max_distance

    def in_recording(self, scored: Scored, number: float) -> Scored:
        """The first windows share half of the false alarms allowed, and all later ones the rest."""
        number = max(number, _FIRST_WINDOWS)
        return self._among(scored, 2 * number * (1 + math.log(number / _FIRST_WINDOWS)) ** 2)

    def unsquashed(self, scores: Scores) -> Scores:
        """The distance."""
        return self.limit * np.exp(np.diff(np.log(scores)) * self.manifest.temperature)

    def gains(self) -> Floats:
        rms = np.sqrt(np.square(self.tensors["scale"]).mean(keepdims=True))
        return np.asarray(rms * _ANOMALY_SHARE, np.float32)

    def _logits_and_distances(self, z: Floats) -> tuple[Floats, list[float]]:
        distances = [mahalanobis(row, self.tensors["axes"]) for row in z]
        return np.array([[0, np.log(max(x, 1e-12) / self.limit)] for x in distances]), distances

    def _combine(self, windows: Sequence[Scored]) -> Scored:
        return self._among(max(windows, key=lambda window: window.distance), len(windows))

    def _among(self, window: Scored, count: float) -> Scored:
        """The worst of many normal windows lies farther out than one does, so the limit grows."""
        if not (growth := self.manifest.distance_growth):
            return window
        limit = self.limit + growth * (
            math.sqrt(math.log(RARITY * count)) - math.sqrt(math.log(RARITY))
        )
        logits = np.array([0, math.log(max(window.distance, 1e-12) / limit)])
        return replace(window, scores=self.probabilities(logits / self.manifest.temperature))


OUTPUTS: dict[Output, type[Head]] = {"softmax": Softmax, "sigmoid": Sigmoid, "anomaly": Anomaly}


def mahalanobis(z: Floats, axes: Floats) -> float:
    """The root mean square of standardised features, less what lies along the normal axes."""
    along = np.vecdot(axes, z)
    return float(np.sqrt(max(np.square(z).sum() - np.square(along).sum(), 0) / len(z)))


def _standardising(features: int) -> Shapes:
    return {"head.centre": (features,), "head.scale": (features,)}


def _rows(name: str, features: int, tensors: Tensors) -> Shapes:
    count, *_ = *tensors.get(name, np.empty(0)).shape, 1
    return {name: (min(max(count, 1), MAX_ROWS), features)}

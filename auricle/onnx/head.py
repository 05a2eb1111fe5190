"""`auricle.task.outputs`: the features of a clip's windows -> the clip's scores."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from auricle.task import outputs
from auricle.task.head import Head


class _Head(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self._manifest = head.manifest
        self.background = nn.Buffer(torch.tensor([x.background for x in head.manifest.labels]))
        self._tensors = {name: torch.tensor(tensor) for name, tensor in head.tensors.items()}

    def forward(self, features: Tensor, loudness: Tensor) -> Tensor:
        """All are zero for digital silence."""
        z = (features - self._tensors["centre"]) * self._tensors["scale"]
        return self._combine(self._logits(z) / self._manifest.temperature, loudness)

    def _logits(self, z: Tensor) -> Tensor:
        return F.linear(z, self._tensors["weight"], self._tensors["bias"])

    def _combine(self, logits: Tensor, loudness: Tensor) -> Tensor:
        raise NotImplementedError

    def best(self, scores: Tensor) -> Tensor:
        return scores.argmax(-1)

    def _shares(self, scores: Tensor, loudness: Tensor) -> Tensor:
        events = self._with_events(scores, loudness > 0)
        loudness = loudness * (events | ~events.any())
        return loudness / loudness.amax(0).clamp_min(1e-37)

    def _with_events(self, scores: Tensor, heard: Tensor) -> Tensor:
        return heard & ~self._is_background(scores)

    def _is_background(self, scores: Tensor) -> Tensor:
        return self.background[self.best(scores)]


class _Softmax(_Head):
    def _combine(self, logits: Tensor, loudness: Tensor) -> Tensor:
        scores, shares = logits.softmax(1) * (loudness > 0)[:, None], self._shares(logits, loudness)
        mean = shares.square() @ scores / shares.square().sum().clamp_min(1)
        loudest = _row(scores, shares)
        split = self._is_background(mean[None]) & ~self._is_background(loudest[None])
        return torch.where(split, loudest, mean)


class _Sigmoid(_Head):
    def best(self, scores: Tensor) -> Tensor:
        return (scores + self._reached(scores) if self._manifest.format > 1 else scores).argmax(-1)

    def _with_events(self, scores: Tensor, heard: Tensor) -> Tensor:
        events = super()._with_events(scores, heard)
        return events | (events.any() & heard & self._reached(scores).any(1))

    def _reached(self, scores: Tensor) -> Tensor:
        thresholds = torch.tensor([label.threshold for label in self._manifest.labels])
        return (scores >= thresholds) & (thresholds > 0) & ~self.background

    def _combine(self, logits: Tensor, loudness: Tensor) -> Tensor:
        faint = outputs.FAINT if self._manifest.front_end.level == "normalised" else 0
        scores = logits.sigmoid()
        return (scores * (self._shares(scores, loudness) > faint)[:, None]).amax(0)


class _Anomaly(_Head):
    def _logits(self, z: Tensor) -> Tensor:
        assert self._manifest.max_distance is not None
        rest = z.square().sum(1) - F.linear(z, self._tensors["axes"]).square().sum(1)
        distance = (rest.clamp_min(0) / z.shape[1]).sqrt().clamp_min(1e-12)
        return F.pad((distance / self._manifest.max_distance).log()[:, None], (1, 0))

    def _combine(self, logits: Tensor, loudness: Tensor) -> Tensor:
        manifest, heard = self._manifest, loudness > 0
        assert manifest.max_distance is not None
        reach = (outputs.RARITY * heard.sum().clamp_min(1)).log().sqrt()
        further = (manifest.distance_growth or 0) * (reach - math.log(outputs.RARITY) ** 0.5)
        allowance = (1 + further / manifest.max_distance).log() / manifest.temperature
        scores = F.pad(logits[:, 1:] - allowance, (1, 0)).softmax(1) * heard[:, None]
        return _row(scores, torch.where(heard, logits[:, 1], -torch.inf))


def in_torch(head: Head) -> _Head:
    twins = {outputs.Softmax: _Softmax, outputs.Sigmoid: _Sigmoid, outputs.Anomaly: _Anomaly}
    return twins[type(head)](head)


def _row(scores: Tensor, key: Tensor) -> Tensor:
    """The row with the highest key."""
    return scores[key.argmax(0, keepdim=True)][0]

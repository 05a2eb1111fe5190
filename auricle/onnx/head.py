"""`auricle.scoring`: the features of a clip's windows -> the clip's scores."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from auricle.task.file import TaskFile
from auricle.task.head import FAINT


class Scores(nn.Module):
    def __init__(self, file: TaskFile) -> None:
        super().__init__()
        self._manifest = file.manifest
        self.background = nn.Buffer(torch.tensor([x.background for x in file.manifest.labels]))
        self._head = {
            name.removeprefix("head."): torch.tensor(tensor).float()
            for name, tensor in file.tensors.items()
            if name.startswith("head.")
        }

    def forward(self, features: Tensor, loudness: Tensor) -> Tensor:
        """All are zero for digital silence."""
        manifest, heard = self._manifest, loudness > 0
        logits = self._logits(features) / manifest.temperature
        scores = logits.sigmoid() if manifest.output == "sigmoid" else logits.softmax(1)
        scores = scores * heard[:, None]
        if manifest.output == "anomaly":
            return _row(scores, torch.where(heard, logits[:, 1], -torch.inf))
        events = heard & ~self._is_background(logits)
        loudness = loudness * (events | ~events.any())
        shares = loudness / loudness.amax(0).clamp_min(1e-37)
        if manifest.output == "sigmoid":
            faint = FAINT if manifest.front_end.level == "normalised" else 0
            return (scores * (shares > faint)[:, None]).amax(0)
        mean = shares.square() @ scores / shares.square().sum().clamp_min(1)
        loudest = _row(scores, shares)
        split = self._is_background(mean[None]) & ~self._is_background(loudest[None])
        return torch.where(split, loudest, mean)

    def _logits(self, features: Tensor) -> Tensor:
        head = self._head
        z = (features - head["centre"]) * head["scale"]
        if self._manifest.output != "anomaly":
            return F.linear(z, head["weight"], head["bias"])
        assert self._manifest.max_distance is not None
        rest = z.square().sum(1) - F.linear(z, head["axes"]).square().sum(1)
        distance = (rest.clamp_min(0) / z.shape[1]).sqrt().clamp_min(1e-12)
        return F.pad((distance / self._manifest.max_distance).log()[:, None], (1, 0))

    def _is_background(self, scores: Tensor) -> Tensor:
        return self.background[scores.argmax(1)]


def _row(scores: Tensor, key: Tensor) -> Tensor:
    """The row with the highest key."""
    return scores[key.argmax(0, keepdim=True)][0]

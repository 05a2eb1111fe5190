"""Trains an encoder and its head. Each step's randomness follows from the seed and its number."""

import json
import math
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from auricle.atomic import drafted
from auricle.audio.front_end import Floats, FrontEnd
from auricle_training.learn.network.augment import augment
from auricle_training.learn.network.encoders import Encoder, changing_state
from auricle_training.learn.network.muon import Muon
from auricle_training.learn.network.recipe import Recipe, TrainingSet
from auricle_training.learn.ridge import balance
from auricle_training.progress import Progress

_SAVE_EVERY_S = 20
_TIMED_STEPS = 4
_WARM_UP = 0.08  # of the steps


class Learner(nn.Module):
    def __init__(self, encoder: Encoder, labels: int, recipe: Recipe) -> None:
        super().__init__()
        self.encoder = encoder
        self.norm = (
            nn.BatchNorm1d(encoder.width, affine=False) if recipe.standardised else nn.Identity()
        )
        self.head = nn.Linear(encoder.width, labels)
        if recipe.standardised:
            # A head that starts from a linear probe already fits the training clips, and so
            # leaves the adapter little to learn from: it ends some points worse.
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def head_over(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """The head's weight and bias, for features that are standardised by these."""
        weight, bias = (p.detach().cpu().numpy() for p in (self.head.weight, self.head.bias))
        if isinstance(self.norm, nn.Identity):
            return weight / scale, bias + weight @ centre
        return weight, bias


class Loop:
    def __init__(self, learner: Learner, recipe: Recipe, front_end: FrontEnd, seed: int) -> None:
        self._recipe, self._front_end, self._seed = recipe, front_end, seed
        self._learner = learner.to(learner.encoder.device)
        self._optimisers = optimisers(learner, recipe)
        self._step = 0
        self._losses: list[float] = []  # of the steps in this epoch
        self.curves: list[dict[str, float]] = []

    def run(
        self,
        train: TrainingSet,
        validation: TrainingSet,
        state: Path,
        progress: Progress,
        in_all: float = 1,
    ) -> None:
        """Goes on from `state` if it exists, and keeps it up to date.

        `in_all` is how many times these steps the whole training has.
        """
        if state.exists():
            self._restore(state)
            progress.say(f"Resuming after step {self._step}.")
        per_epoch = math.ceil(len(train.targets) / self._recipe.batch)
        total, saved = per_epoch * self._recipe.epochs, time.monotonic()
        first, begun = self._step, 0.0
        for step in progress.track(range(self._step, total), "Training", total - self._step):
            epoch, position = divmod(step, per_epoch)
            self._losses.append(self._learn(train, self._batch(train, epoch, position), total))
            self._step += 1
            if step == first:  # the first step is slow
                begun = time.monotonic()
            elif step == first + _TIMED_STEPS:
                minutes = (time.monotonic() - begun) / _TIMED_STEPS * (in_all * total - step) / 60
                progress.say(f"Training will take about {math.ceil(minutes)} min.")
            if position == per_epoch - 1:
                point = {"training loss": float(np.mean(self._losses)), **self._check(validation)}
                self.curves, self._losses = [*self.curves, point], []
                figures = ", ".join(f"{name} {value:.3f}" for name, value in point.items())
                progress.say(f"Epoch {epoch + 1} of {self._recipe.epochs}: {figures}")
            if position == per_epoch - 1 or time.monotonic() - saved > _SAVE_EVERY_S:
                self._save(state)
                saved = time.monotonic()

    def _batch(self, train: TrainingSet, epoch: int, position: int) -> np.ndarray:
        random, size = np.random.default_rng([self._seed, epoch]), self._recipe.batch
        order = random.permutation(len(train.targets))
        if not self._recipe.balanced:
            return order[position * size : (position + 1) * size]
        # Systematic sampling: rare labels come up more often, and equal labels once for each clip.
        edges = np.cumsum(balance(train.targets)[order], dtype=np.float64)
        points = (np.arange(len(order)) + 0.5) * edges[-1] / len(order)
        drawn = random.permutation(order[np.searchsorted(edges, points)])
        return drawn.take(range(position * size, (position + 1) * size), mode="wrap")

    def _learn(self, train: TrainingSet, batch: np.ndarray, total: int) -> float:
        recipe, learner, encoder = self._recipe, self._learner.train(), self._learner.encoder
        random = np.random.default_rng([self._seed, self._step, 1])
        power, targets = train.power(batch), train.targets[batch]
        spectrograms = augment(power, self._front_end, recipe.augmentations, random)
        torch.manual_seed(random.integers(2**63))  # for stochastic depth
        # Batch statistics need the whole batch. Without them it can go in parts, in less memory.
        rows = len(batch) if recipe.standardised else encoder.rows
        mean = 0.0
        for start in range(0, len(batch), rows):
            features = encoder(encoder.tensor(spectrograms[start : start + rows]))
            wanted = encoder.tensor(targets[start : start + rows])
            logits = learner.head(learner.norm(features))
            loss = (
                _loss(logits, wanted, train.exclusive, recipe.smoothing) * len(wanted) / len(batch)
            )
            loss.backward()
            mean += loss.item()
        done = self._step / total
        factor = min((done + 1 / total) / _WARM_UP, (1 - done) / (1 - _WARM_UP), 1)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * (factor if recipe.scheduled else 1)
            optimiser.step()
        learner.zero_grad()
        return mean

    @torch.no_grad()
    def _check(self, validation: TrainingSet) -> dict[str, float]:
        """For the learning curves alone. It decides nothing."""
        if not len(validation.targets):
            return {}
        sample = np.random.default_rng(0).permutation(len(validation.targets))[:256]
        learner, encoder = self._learner.eval(), self._learner.encoder
        spectrograms = self._front_end.compress(validation.power(sample))
        features = encoder.tensor(encoder.features(spectrograms))
        logits = learner.head(learner.norm(features))
        wanted = encoder.tensor(validation.targets[sample])
        return {
            "validation loss": _loss(logits, wanted, validation.exclusive, 0).item(),
            "validation accuracy": wanted.gather(1, logits.argmax(1, keepdim=True)).mean().item(),
        }

    def _save(self, path: Path) -> None:
        tensors = {f"learner/{name}": t for name, t in changing_state(self._learner).items()}
        for index, (optimiser, parameter) in enumerate(self._optimised()):
            tensors |= {f"{index}/{name}": t for name, t in optimiser.state[parameter].items()}
        place = json.dumps([self._step, self._losses, self.curves])
        with drafted(path) as draft:
            save_file(tensors, draft, {"place": place})

    def _restore(self, path: Path) -> None:
        parts: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self._step, self._losses, self.curves = json.loads(file.metadata()["place"])
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/")
                parts[part][name] = file.get_tensor(key).clone()
        self._learner.load_state_dict(parts["learner"], strict=False)
        for index, (optimiser, parameter) in enumerate(self._optimised()):
            state = parts[str(index)].items()
            optimiser.state[parameter] = {name: t.to(parameter.device) for name, t in state}

    def _optimised(self) -> list[tuple[Optimizer, Tensor]]:
        return [(o, p) for o in self._optimisers for g in o.param_groups for p in g["params"]]


def optimisers(learner: Learner, recipe: Recipe) -> list[Optimizer]:
    """Each group of parameters carries its `peak` rate."""
    learned = learner.encoder.learned()
    matrices = [p for p in learned if recipe.muon and p.ndim == 2]
    groups = [
        {"params": [p for p in learned if not (recipe.muon and p.ndim == 2)], "peak": recipe.rate},
        {"params": learner.head.parameters(), "peak": recipe.head_rate},
    ]
    found: list[Optimizer] = [AdamW(groups, weight_decay=recipe.decay, fused=True)]
    if matrices:
        group = {"params": matrices, "peak": recipe.rate}
        found.append(Muon(group, recipe.decay, learner.encoder.dtype))
    return found


def _loss(logits: Tensor, targets: Tensor, exclusive: bool, smoothing: float) -> Tensor:
    if exclusive:
        return F.cross_entropy(logits, targets, label_smoothing=smoothing)
    return F.binary_cross_entropy_with_logits(logits, targets) * targets.shape[1]

"""Trains a task's first branch: without fold 0, to check it there, and then with it."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence

import numpy as np
import torch

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Tensors
from auricle.task.manifest import Branch
from auricle_training.learn.fit import Fit, Run, fit_classifier
from auricle_training.learn.network.encoders import Encoder, encoder_for
from auricle_training.learn.network.loop import Learner, Loop
from auricle_training.learn.network.recipe import Recipe, TrainingSet, recipe_for
from auricle_training.learn.network.teacher import taught_targets
from auricle_training.prepare.examples import Indices, Mask

_CLOSING_SHARE = 0.25  # of the first stage's epochs
_CLOSING_RATE = 0.5


class Stages:
    def __init__(
        self,
        run: Run,
        branches: Sequence[Branch],
        learned: Sequence[Tensors],
        encoder: Encoder | None = None,
    ) -> None:
        """`encoder` is for a study of other ways to tune a backbone."""
        self._run, self._learned = run, list(learned)
        plan, first, options = run.plan, branches[0], run.plan.options
        if first.kind == "linear" and not encoder:
            first = first.model_copy(update={"kind": "adapter"})
        self._branches = [first, *branches[1:]]
        torch.manual_seed(options.seed)
        backbone = plan.backbones[first.graph.backbone]
        self._encoder = encoder or encoder_for(backbone, first.graph, options.device, learned[0])
        self._taught = taught_targets(plan, run.progress) if plan.teacher else None
        self._learner: Learner | None = None

    def usual_recipe(self) -> Recipe:
        plan = self._run.plan
        everything = self._training_set(plan.examples.learnt(plan.sides.train))
        originals = len(plan.examples.served(plan.sides.train))
        recipe = recipe_for(everything, originals, self._branches[0], self._encoder)
        smoothing = 0 if plan.teacher else recipe.smoothing  # the teacher's doubt stands in
        epochs = plan.options.epochs or recipe.epochs
        return dataclasses.replace(recipe, epochs=epochs, smoothing=smoothing)

    def first(self, recipe: Recipe, held: Mask) -> Fit:
        """`held` marks the clips of fold 0, or none."""
        plan = self._run.plan
        self._run.progress.say(
            f"Training for {recipe.epochs} epochs, in batches of {recipe.batch}. Augmentation: "
            f"{', '.join(recipe.augmentations) or 'none'}."
        )
        train, checked = plan.examples.learnt(plan.sides.train & ~held), plan.examples.learnt(held)
        closing = 2 * len(checked) * _closing(recipe).epochs
        curves = self._train(recipe, train, checked, 1 + closing / (len(train) * recipe.epochs))
        notes = dataclasses.asdict(recipe)
        notes |= {"teacher": plan.teacher.manifest.task} if plan.teacher else {}
        return dataclasses.replace(
            self._fit([0] if held.any() else []), recipe=notes, curves=curves
        )

    def second(self, recipe: Recipe, first: Fit) -> Fit:
        """Goes on with fold 0 and as many other windows. The first stage's evidence stays."""
        examples, sides = self._run.plan.examples, self._run.plan.sides
        new, old = examples.learnt(sides.fold == 0), examples.learnt(sides.fold > 0)
        self._run.progress.say("Fine-tuning on the held-out clips too.")
        self._train(_closing(recipe), np.union1d(new, examples.sample(old, len(new))), new[:0], 1)
        final = self._fit([])
        return dataclasses.replace(first, learned=final.learned, head=final.head)

    def _train(
        self, recipe: Recipe, windows: Indices, checked: Indices, in_all: float
    ) -> list[dict[str, float]]:
        run, plan, front_end = self._run, self._run.plan, self._branches[0].front_end
        train, seed = self._training_set(windows), plan.options.seed
        torch.manual_seed(seed)
        self._learner = self._learner or Learner(self._encoder, len(plan.labels), recipe)
        # A saved state is used only by a run with the same audio, labels, start and settings.
        key = hashlib.sha256(f"{self._branches[0]!r}{recipe}{seed}".encode())
        key.update(b"".join(plan.examples.windows[i].digest for i in windows))
        key.update(train.targets.tobytes())
        for parameter in self._encoder.learned():
            key.update(parameter.detach().cpu().numpy().tobytes())
        loop, state = Loop(self._learner, recipe, front_end, seed), f"{key.hexdigest()[:16]}.state"
        loop.run(train, self._training_set(checked), run.scratch / state, run.progress, in_all)
        self._learned[0] = self._encoder.settle()
        return loop.curves

    def _fit(self, folds: Sequence[int]) -> Fit:
        """Many pooled statistics, or a second branch, call for ridge. Else its own head stays."""
        assert self._learner
        profile = self._branches[0].profile
        refit = len(self._branches) > 1 or (
            profile and profile.pooling in ("statistics", "neurons")
        )
        trained = None if refit else self._learner.head_over
        return fit_classifier(self._run, self._branches, list(self._learned), folds, trained)

    def _training_set(self, windows: Indices) -> TrainingSet:
        plan, front_end = self._run.plan, self._branches[0].front_end
        targets = plan.targets(windows)
        if self._taught is not None:
            targets = self._taught[plan.examples.table.clip[windows]]

        def power(rows: np.ndarray) -> Floats:
            return np.stack(list(map(front_end.mel_power, plan.examples.samples(windows[rows]))))

        return TrainingSet(power, targets, plan.exclusive)


def _closing(recipe: Recipe) -> Recipe:
    slower = _CLOSING_RATE if recipe.scheduled else 1
    return dataclasses.replace(
        recipe,
        epochs=math.ceil(_CLOSING_SHARE * recipe.epochs),
        rate=recipe.rate * slower,
        head_rate=recipe.head_rate * slower,
    )

"""How a task is trained: the paper's recipe, or one that follows from the clips."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle_training.learn.augment import Augmentation, augment
from auricle_training.prepare.examples import TrainingSet
from auricle_training.prepare.probe import leave_one_out

_BUDGET = 24_000  # windows that a run goes through, within the limits on epochs
_EPOCHS = (3, 30)
_SLS_BUDGET, _SLS_EPOCHS = 150_000, (5, 100)
_PROBE_WINDOWS = 200
_HARM = 0.15  # of accuracy


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch: int
    rate: float
    head_rate: float
    tuned: bool = False  # a falling rate, standardised features, balanced labels
    decay: float = 0
    smoothing: float = 0
    augmentations: tuple[Augmentation, ...] = ()
    muon: bool = False  # in place of AdamW, for matrices


def paper_recipe(front_end: FrontEnd, epochs: int | None) -> Recipe:
    """Section 4.1, for whichever of its data sets (1, 5 or 10 s) is nearest in length."""
    settings = {1: (128, 5), 5: (32, 20), 10: (12, 15)}
    batch, usual = settings[min(settings, key=lambda s: abs(s - front_end.window_s))]
    return Recipe(epochs or usual, batch, rate=3e-4, head_rate=3e-4)


def fast_recipe(
    training_set: TrainingSet,
    front_end: FrontEnd,
    features: Callable[[Floats], Floats],
    epochs: int | None,
) -> Recipe:
    return Recipe(
        epochs=epochs or int(np.clip(round(_BUDGET / len(training_set.windows)), *_EPOCHS)),
        batch=16,
        rate=1e-3,
        head_rate=3e-4,
        tuned=True,
        decay=0.01,
        smoothing=0.1,
        augmentations=_harmless(training_set, front_end, features),
    )


def sls_recipe(training_set: TrainingSet, front_end: FrontEnd, epochs: int | None) -> Recipe:
    def outline(spectrograms: Floats) -> Floats:  # an untrained network has no features to probe
        rhythm = np.abs(np.fft.rfft(spectrograms.mean(1)))
        return np.hstack([spectrograms.mean(2), spectrograms.max(2), rhythm])

    return Recipe(
        epochs=epochs or int(np.clip(round(_SLS_BUDGET / len(training_set.windows)), *_SLS_EPOCHS)),
        batch=64,
        rate=4e-3,
        head_rate=8e-3,
        tuned=True,
        decay=0.05,
        smoothing=0.1,
        augmentations=_harmless(training_set, front_end, outline),
        muon=True,
    )


def _harmless(
    training_set: TrainingSet, front_end: FrontEnd, features: Callable[[Floats], Floats]
) -> tuple[Augmentation, ...]:
    power, windows, targets = training_set.power, training_set.windows, training_set.targets
    random = np.random.default_rng(0)
    sample = random.permutation(len(windows))[:_PROBE_WINDOWS]
    labels = np.unique(targets[sample], axis=0, return_inverse=True)[1].ravel()

    def accuracy(*chosen: Augmentation) -> float:
        spectrograms = augment(power[windows[sample]], front_end, chosen, random)
        return leave_one_out(features(spectrograms), labels)

    # Pitch or tempo can be the very thing that a label means, as with a machine's speed.
    plain = accuracy()
    risky: tuple[Augmentation, ...] = ("pitch", "tempo")
    chosen: list[Augmentation] = [name for name in risky if accuracy(name) >= plain - _HARM]
    if front_end.level == "normalised":
        chosen += ["gain", "equalise"]
    return ("shift", "noise", "mask", *chosen)

"""How an adapter is trained: the paper's recipe, or one that follows from the clips."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle_training.augment import Augmentation, augment
from auricle_training.examples import Lessons
from auricle_training.ridge import leave_one_out

_BUDGET = 24_000  # windows that a run goes through, within the limits on epochs
_EPOCHS = (3, 30)
_PROBE_WINDOWS = 200
_HARM = 0.15  # of accuracy


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch: int
    adapter_rate: float
    head_rate: float
    tuned: bool = False  # a falling rate, weight decay, standardised features, balanced labels
    smoothing: float = 0
    augmentations: tuple[Augmentation, ...] = ()


def paper_recipe(front_end: FrontEnd, epochs: int | None) -> Recipe:
    """Section 4.1, for whichever of its data sets (1, 5 or 10 s) is nearest in length."""
    settings = {1: (128, 5), 5: (32, 20), 10: (12, 15)}
    batch, usual = settings[min(settings, key=lambda s: abs(s - front_end.window_s))]
    return Recipe(epochs or usual, batch, adapter_rate=3e-4, head_rate=3e-4)


def fast_recipe(
    lessons: Lessons,
    front_end: FrontEnd,
    features: Callable[[Floats], Floats],
    epochs: int | None,
) -> Recipe:
    power, windows, targets = lessons.power, lessons.windows, lessons.targets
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
    return Recipe(
        epochs=epochs or int(np.clip(round(_BUDGET / len(windows)), *_EPOCHS)),
        batch=16,
        adapter_rate=1e-3,
        head_rate=3e-4,
        tuned=True,
        smoothing=0.1,
        augmentations=("shift", "noise", "mask", *chosen),
    )

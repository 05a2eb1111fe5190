"""How a task is trained: the paper's recipe, or one that follows from the clips."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from auricle.audio.front_end import Floats, FrontEnd
from auricle.model.profile import PROFILES
from auricle.task.manifest import Branch
from auricle_training.learn.network.augment import Augmentation, augment
from auricle_training.learn.network.encoders import Encoder
from auricle_training.prepare.examples import Indices
from auricle_training.prepare.probe import leave_one_out

# An adapter goes through five times its clips' own windows, within these limits.
_PASSES, _WINDOWS, _EPOCHS = 5, (6000, 40_000), (1, 15)
_HEAD_WIDTH = 6144  # a head with more features learns as much more slowly, or it would learn it all
_SLS_WINDOWS, _SLS_EPOCHS = 150_000, (5, 100)
_PROBE_WINDOWS = 200
_HARM = 0.15  # of accuracy


@dataclass(frozen=True)
class TrainingSet:
    power: Callable[[Indices], Floats]  # some rows' mel power, [rows, mels, frames]
    targets: Floats
    exclusive: bool  # one label for each clip


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch: int
    rate: float
    head_rate: float
    scheduled: bool = True  # the learning rate warms up and then falls
    standardised: bool = True  # the head reads features through a batch norm, and starts at zero
    balanced: bool = True  # rare labels are drawn more often
    decay: float = 0
    smoothing: float = 0
    augmentations: tuple[Augmentation, ...] = ()
    muon: bool = False  # in place of AdamW, for matrices


def recipe_for(data: TrainingSet, originals: int, branch: Branch, encoder: Encoder) -> Recipe:
    """`originals` counts the windows that are not variations."""
    if branch.profile is None:
        return sls_recipe(data, branch.front_end)
    if branch.profile == replace(PROFILES["paper"], attention=branch.profile.attention):
        return paper_recipe(branch.front_end)
    windows = np.clip(_PASSES * originals, *_WINDOWS)
    return Recipe(
        epochs=int(np.clip(round(windows / len(data.targets)), *_EPOCHS)),
        batch=16,
        rate=1e-3,
        head_rate=3e-4 * min(_HEAD_WIDTH / encoder.width, 1),
        decay=0.01,
        smoothing=0.1,
        augmentations=_harmless(data, branch.front_end, encoder.features),
    )


def paper_recipe(front_end: FrontEnd) -> Recipe:
    """Section 4.1, for whichever of its data sets (1, 5 or 10 s) is nearest in length."""
    settings = {1: (128, 5), 5: (32, 20), 10: (12, 15)}
    batch, epochs = settings[min(settings, key=lambda s: abs(s - front_end.window_s))]
    return Recipe(
        epochs, batch, 3e-4, head_rate=3e-4, scheduled=False, standardised=False, balanced=False
    )


def sls_recipe(data: TrainingSet, front_end: FrontEnd) -> Recipe:
    def outline(spectrograms: Floats) -> Floats:  # an untrained network has no features to probe
        rhythm = np.abs(np.fft.rfft(spectrograms.mean(1)))
        return np.hstack([spectrograms.mean(2), spectrograms.max(2), rhythm])

    return Recipe(
        epochs=int(np.clip(round(_SLS_WINDOWS / len(data.targets)), *_SLS_EPOCHS)),
        batch=64,
        rate=4e-3,
        head_rate=8e-3,
        decay=0.05,
        smoothing=0.1,
        augmentations=_harmless(data, front_end, outline),
        muon=True,
    )


def _harmless(
    data: TrainingSet, front_end: FrontEnd, features: Callable[[Floats], Floats]
) -> tuple[Augmentation, ...]:
    random = np.random.default_rng(0)
    sample = random.permutation(len(data.targets))[:_PROBE_WINDOWS]
    power, labels = data.power(sample), data.targets[sample].argmax(1)

    def accuracy(*chosen: Augmentation) -> float:
        spectrograms = augment(power, front_end, chosen, random)
        return leave_one_out(features(spectrograms), labels)

    # Pitch or tempo can be the very thing that a label means, as with a machine's speed.
    plain = accuracy()
    risky: tuple[Augmentation, ...] = ("pitch", "tempo")
    chosen: list[Augmentation] = [name for name in risky if accuracy(name) >= plain - _HARM]
    if front_end.level == "normalised":
        chosen += ["gain", "equalise"]
    return ("shift", "noise", "mask", *chosen)

"""Measures the int8 scales that ship for a backbone. For maintainers:

    python -m auricle_training.int8_scales BACKBONE OUT AUDIO...

Each AUDIO is a folder of one kind of sound, and all count equally. Give it no test clips. New
scales void every task's int8 record, so they get a new version in their file's name.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from auricle.audio.decode import Recording
from auricle.audio.files import is_audio, visible_files
from auricle.audio.front_end import Floats, FrontEnd
from auricle.audio.presets import RATE, fast_front_end
from auricle.audio.windows import windows
from auricle.backbones.find import find_backbone
from auricle.backbones.transformer import Transformer
from auricle.backbones.vit import TimmVit
from auricle.engine.openvino.int8 import follows_gelu, quantise
from auricle.model.profile import Attention, Profile
from auricle.model.transformer import FrozenTransformer
from auricle.task import self_check

_FILES = 16  # of each folder
_WINDOWS_S = 1, 5
_MARGIN = 1.1  # room for other audio; a graph with an adapter gets more
_NARROWEST = 0.5  # a quantile of a layer's ranges: a channel that slept here may wake for another
_TRIALS = 12  # sounds on which each layer is tried in int8
_MOST_ERROR = 0.04  # that one layer may make in the standardised features, as an RMS

Pass = tuple[Tensor, Profile]  # a spectrogram, and how to run it


def measure(backbone: Transformer, sounds: Sequence[Floats]) -> dict[str, Tensor]:
    """Scales for the layers that int8 does not harm. `sounds` are at 16 kHz."""
    network = backbone.load()
    spreads = _spreads(network, _passes(backbone, sounds))
    scales = {name: _scales(spread) for name, spread in spreads.items()}
    errors = _errors(backbone, network, scales, sounds[:: max(len(sounds) // _TRIALS, 1)])
    return {name: rows for name, rows in scales.items() if errors[name] <= _MOST_ERROR}


def _passes(backbone: Transformer, sounds: Sequence[Floats]) -> Iterator[Pass]:
    """Sounds take turns at the ways to run the backbone. The self-check's signal takes all."""
    profile = replace(backbone.profile(), pooled_blocks=(backbone.depth,))
    attentions: tuple[Attention, ...] = "global", "fta"
    for window_s in _WINDOWS_S:
        ways = [(backbone.front_end(window_s, RATE), profile)]
        if type(backbone) is TimmVit:
            ways = [
                (fast_front_end(RATE, window_s, frames), replace(profile, attention=attention))
                for frames, attention in product((128, 256), attentions)
            ]
        for sound, (front_end, way) in zip(sounds, cycle(ways)):
            yield _spectrogram(sound, front_end), way
        for front_end, way in ways:
            yield _spectrogram(self_check.signal(front_end), front_end), way


def _spectrogram(sound: Floats, front_end: FrontEnd) -> Tensor:
    loudest = max(windows([sound], front_end.window), key=lambda window: window.loudness)
    return torch.from_numpy(front_end.spectrogram(loudest.samples))[None]


def _spreads(network: FrozenTransformer, passes: Iterator[Pass]) -> dict[str, Tensor]:
    """The low, high and mean of each linear layer's inputs: [passes, 3, channels]."""
    spreads: defaultdict[str, list[Tensor]] = defaultdict(list)

    def see(name: str, x: Tensor) -> None:
        spreads[name].append(torch.stack([x.amin(0), x.amax(0), x.mean(0)]))

    hooks = [
        layer.register_forward_pre_hook(lambda _, x, name=name: see(name, x[0][0]))
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear)
    ]
    for spectrogram, profile in passes:
        network(spectrogram, profile)
    for hook in hooks:
        hook.remove()
    return {name: torch.stack(rows) for name, rows in spreads.items()}


def _scales(spreads: Tensor) -> Tensor:
    low, high, mean = spreads[:, 0].amin(0), spreads[:, 1].amax(0), spreads[:, 2].mean(0)
    span = (high - low).clamp_min((high - low).quantile(_NARROWEST)) * _MARGIN
    low = low.min().expand_as(low) if follows_gelu(low) else (low + high - span) / 2
    return torch.stack([low, low + span, mean]).half()


def _errors(
    backbone: Transformer,
    network: FrozenTransformer,
    scales: dict[str, Tensor],
    sounds: Sequence[Floats],
) -> dict[str, float]:
    """What each layer, alone in int8, does to the features as a head sees them.

    A layer's own outputs would not show it: later layers magnify some errors and not others.
    """
    blocks = tuple(range(1, backbone.depth + 1))
    profile = replace(backbone.profile(), pooling="statistics", pooled_blocks=blocks)
    front_end = backbone.front_end(max(_WINDOWS_S), RATE)
    spectrograms = torch.cat([_spectrogram(sound, front_end) for sound in sounds])
    exact = network(spectrograms, profile)
    errors = {}
    for name, rows in scales.items():
        layer = network.get_submodule(name)
        quantise(network, {name: rows})
        wrong = (network(spectrograms, profile) - exact).square() / (exact.var(0) + 1e-5)
        errors[name] = float(wrong.mean().sqrt())
        network.set_submodule(name, layer)
    return errors


def _sounds(folder: Path) -> Iterator[Floats]:
    paths = sorted(filter(is_audio, visible_files(folder)))
    for index in np.random.default_rng(0).permutation(len(paths))[:_FILES]:
        with paths[index].open("rb") as file, Recording(file) as recording:
            yield np.concatenate(list(recording.blocks(RATE)))


def main(backbone: str, out: str, *folders: str) -> None:
    sounds = [sound for folder in folders for sound in _sounds(Path(folder))]
    save_file(measure(find_backbone(backbone), sounds), out)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Measures the int8 scales that ship for a backbone. For maintainers:

    python -m auricle_training.int8_scales OUT TASK_FILE DATA [TASK_FILE DATA ...]

New scales change every task's scores a little, so they get a new version in their file's name.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from auricle.audio.front_end import FrontEnd
from auricle.audio.presets import paper_front_end
from auricle.backbones.find import find_backbone
from auricle.model.adapter import ConvAdapter, initial_adapter, unstack
from auricle.model.profile import PROFILES
from auricle.model.transformer import FrozenTransformer
from auricle.task.file import TaskFile
from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data
from auricle_training.prepare.decode import decode_clips

_CLIPS = 48  # of each data set
_MARGIN = 1.1  # room for adapters that were not measured
_NARROWEST = 0.5  # a quantile of a layer's ranges: a channel that slept here may wake for another


def measure(
    backbone: FrozenTransformer, tasks: list[tuple[TaskFile, list[Clip]]]
) -> dict[str, Tensor]:
    """Runs each task's audio through its adapter, through none, and through the paper's profile."""
    seen: defaultdict[str, list[Tensor]] = defaultdict(list)
    for name, layer in backbone.named_modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(
                lambda _, x, name=name: seen[name].append(_spread(x[0]))
            )
    none = unstack(initial_adapter(len(backbone.blocks), backbone.width))
    for file, clips in tasks:
        front_end, profile = file.manifest.front_end, file.manifest.profile
        assert profile, "a standalone task runs no backbone"
        stacks = [file.tensors[f"adapter.{x}"] for x in ConvAdapter._fields if file.learned[0]]
        trained = unstack([torch.tensor(stack).float() for stack in stacks])
        for spectrogram in _spectrograms(clips, front_end):
            backbone(spectrogram, profile, trained or none)
            backbone(spectrogram, PROFILES["anomaly"], none)  # holds the fast profile's blocks
        paper = paper_front_end(front_end.sample_rate, front_end.window_s)
        for spectrogram in _spectrograms(clips[: _CLIPS // 3], paper):
            backbone(spectrogram, PROFILES["paper"], none)
    return {name: _scales(torch.stack(spreads)) for name, spreads in seen.items()}


def _spread(x: Tensor) -> Tensor:
    return torch.stack([x[0].amin(0), x[0].amax(0), x[0].mean(0)])


def _scales(spreads: Tensor) -> Tensor:
    low, high, mean = spreads[:, 0].amin(0), spreads[:, 1].amax(0), spreads[:, 2].mean(0)
    span = (high - low).clamp_min((high - low).quantile(_NARROWEST)) * _MARGIN
    after_gelu = low.min() > -0.2  # its outputs have a floor, so they can only grow upward
    low = low.min().expand_as(low) if after_gelu else (low + high - span) / 2
    return torch.stack([low, low + span, mean]).half()


def _spectrograms(clips: list[Clip], front_end: FrontEnd) -> Iterator[Tensor]:
    for decoded in decode_clips(clips, front_end.sample_rate):
        yield torch.from_numpy(front_end.spectrogram(decoded.samples[: front_end.window]))[None]


def main(out: str, *pairs: str) -> None:
    tasks = []
    for file, data in zip(pairs[::2], pairs[1::2], strict=True):
        clips = read_data(Path(data)).clips
        # Never what a task is reported on: the test split, or the last fold.
        last = max((clip.fold for clip in clips if clip.fold is not None), default=-1)
        usable = [clip for clip in clips if clip.split != "test" and clip.fold != last]
        sample = [usable[i] for i in np.random.default_rng(0).permutation(len(usable))[:_CLIPS]]
        tasks.append((TaskFile.from_bytes(Path(file).read_bytes()), sample))
    named = tasks[0][0].manifest.backbone
    assert named, "a standalone task runs no backbone"
    save_file(measure(find_backbone(named.name).load(), tasks), out)


if __name__ == "__main__":
    main(*sys.argv[1:])

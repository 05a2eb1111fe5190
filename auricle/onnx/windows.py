"""`auricle.audio.windows`, for a whole clip at once and with no branch on its length."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.audio.windows import LOUDNESS_SLICES, RIPPLE, TAIL


class Windows(NamedTuple):
    samples: Tensor  # [windows, size], without DC, and zero past the end of a short clip
    length: Tensor  # the samples of each that are real
    loudness: Tensor  # [windows]; 0 for digital silence


def cut(samples: Tensor, size: int) -> Windows:
    count = torch.sym_max(1, (samples.shape[0] - int(TAIL * size) + size - 1) // size)
    n, at = torch.full((1,), samples.shape[0]), torch.arange(size)
    padded, last = F.pad(samples, (0, size)), (n - size).clamp_min(0)
    starts = torch.minimum(torch.arange(count) * size, last)
    # With a tail too short for a window of its own, the last window leaves out its quieter end.
    start = starts.amax(0, keepdim=True)
    tail = at < last - start
    head, end = (
        _centred(padded[(x + at).clamp_max(n)], tail).square().sum() for x in (start, start + size)
    )
    starts = torch.where((starts == start) & (end > head), last, starts)

    raw = padded[starts[:, None] + at]
    centred, width = _centred(raw, at < n), max(1, size // LOUDNESS_SLICES)
    squares = centred.square()
    slices = F.pad(squares, (0, -size % width)).unflatten(1, (-1, width)).sum(2)
    heard = squares.amax(1) > (RIPPLE * (raw[:, 0] - centred[:, 0])).square()
    return Windows(centred, n.clamp_max(size), slices.amax(1) / width * heard)


def _centred(x: Tensor, real: Tensor) -> Tensor:
    x = x - x[..., :1]  # so that a constant comes out as exactly zero, however it is summed
    mean = (x * real).sum(-1, keepdim=True) / real.sum().clamp_min(1)
    return (x - mean) * real

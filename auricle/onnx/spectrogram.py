"""`FrontEnd.spectrogram`, for a batch of windows."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from auricle.audio.front_end import PRE_EMPHASIS, FrontEnd, taper_and_filters
from auricle.onnx.windows import Windows


class Spectrogram(nn.Module):
    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__()
        self._front_end = front_end
        taper, filters = taper_and_filters(front_end)
        self.taper = nn.Buffer(torch.tensor(taper))
        self.filters = nn.Buffer(torch.tensor(filters.toarray().T))

    def forward(self, windows: Windows) -> Tensor:
        x, spec, length = windows.samples, self._front_end, windows.length
        if spec.padding == "mirror":
            at = torch.arange(spec.window) % (2 * length).clamp_min(1)
            x = x[:, torch.minimum(at, (2 * length - 1 - at).clamp_min(0))]
            length = torch.full_like(length, spec.window)
        if spec.level == "normalised":
            x = x / x.abs().amax(1, keepdim=True).clamp_min(1e-20)
        kaldi = spec.convention == "kaldi"
        lead = 0 if kaldi else spec.frame_length // 2
        x = F.pad(x, (lead, spec.frames * spec.hop + spec.frame_length - lead - spec.window))
        frames = x.unfold(1, spec.frame_length, spec.hop)[:, : spec.frames]
        if kaldi:
            frames = frames - frames.mean(2, keepdim=True)
            frames = frames - PRE_EMPHASIS * torch.cat([frames[..., :1], frames[..., :-1]], 2)
        spectrum = torch.fft.rfft(F.pad(frames * self.taper, (0, spec.fft - spec.frame_length)))
        power = torch.view_as_real(spectrum).square().sum(3) @ self.filters
        floor = 10 ** (spec.floor_db / 10)
        if kaldi:
            starts = torch.arange(spec.frames)[:, None] * spec.hop
            whole = starts <= (length - spec.frame_length).clamp_min(0)
            power = torch.where(whole, power, 1).clamp_min(floor)
        else:
            power = power + floor
        return (10 * power.transpose(1, 2).log10() - spec.centre_db) / spec.spread_db

"""The frozen backbone as a training run uses it: on one device, in that device's best type."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from auricle.audio.front_end import Floats
from auricle.checkpoint import Checkpoint
from auricle.engine.runner import choose_device
from auricle.model.adapter import unstack
from auricle.model.backbone import Backbone
from auricle.store.manifest import Graph

_TOKENS_PER_PASS = {"cpu": 2400, "cuda": 20_000}  # bounds the memory that activations take


class Network:
    def __init__(self, checkpoint: Checkpoint, graph: Graph, device: str) -> None:
        self.device = torch.device(choose_device(device))
        if self.device.type == "cuda":
            bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            bf16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
            # On a CPU, plain products train half as fast again as the fused attention kernel.
            # These switches serve every device, despite their home.
            torch.backends.cuda.enable_flash_sdp(False)
            torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
        self._dtype = torch.bfloat16 if bf16 else torch.float32
        self.backbone = Backbone.load(checkpoint.folder)
        del self.backbone.blocks[graph.profile.depth :]
        self.backbone.to(self.device, self._dtype)
        self.profile = graph.profile
        self.width = graph.profile.features(graph.grid, checkpoint.width)
        self.rows = max(1, _TOKENS_PER_PASS[self.device.type] // graph.grid.tokens)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def __call__(self, spectrograms: Floats, adapter: Sequence[Tensor]) -> Tensor:
        weights = unstack([stack.to(self.device, self._dtype) for stack in adapter])
        return self.backbone.forward(
            self.tensor(spectrograms).to(self._dtype), self.profile, weights
        )

    @torch.no_grad()
    def features(self, spectrograms: Floats, adapter: Sequence[Tensor]) -> Floats:
        starts = range(0, len(spectrograms), self.rows)
        passes = [self(spectrograms[i : i + self.rows], adapter) for i in starts]
        return torch.cat(passes).cpu().numpy()

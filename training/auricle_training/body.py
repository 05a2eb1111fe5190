"""What a run trains under the head: spectrograms in, features out, on one device."""

import numpy as np
import torch
from torch import Tensor, nn

from auricle.audio.front_end import Floats
from auricle.engine.runner import choose_device
from auricle.store.task_file import Tensors

_TOKENS_PER_PASS = {"cpu": 2400, "cuda": 20_000}  # bounds the memory that activations take


class Body(nn.Module):
    """Parameters that need gradients are learned, and stay in float32.

    `width` is the number of features, and `tokens` what one window costs in the backbone's tokens.
    """

    def __init__(self, device: str, width: int, tokens: int) -> None:
        super().__init__()
        self.device = torch.device(choose_device(device))
        if self.device.type == "cuda":
            bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            bf16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
            # On a CPU, plain products train half as fast again as the fused attention kernel.
            # These switches serve every device, despite their home.
            torch.backends.cuda.enable_flash_sdp(False)
            torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
        self.dtype = torch.bfloat16 if bf16 else torch.float32
        self.width = width
        self.rows = max(1, _TOKENS_PER_PASS[self.device.type] // tokens)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def learned(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    @torch.no_grad()
    def features(self, spectrograms: Floats) -> Floats:
        self.eval()
        starts = range(0, len(spectrograms), self.rows)
        passes = [self(self.tensor(spectrograms[i : i + self.rows])) for i in starts]
        return torch.cat(passes).cpu().numpy()

    def settle(self) -> Tensors:
        """Round the weights as a task file does, and return its tensors."""
        return {}


def changing_state(module: nn.Module) -> dict[str, Tensor]:
    """All but the frozen parameters."""
    return {
        name: tensor.detach().contiguous()
        for name, tensor in module.state_dict(keep_vars=True).items()
        if tensor.requires_grad or not isinstance(tensor, nn.Parameter)
    }

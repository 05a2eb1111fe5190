"""What a run trains under the head: spectrograms in, features out, on one device."""

import numpy as np
import torch
from torch import Tensor, nn

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Graph, Tensors
from auricle.backbones.transformer import Transformer, profile_of
from auricle.engine.devices import choose_device
from auricle.model.adapter import ConvAdapter, initial_adapter, unstack
from auricle.model.sls import SlsNet
from auricle.model.sls_shapes import FEATURES, sls_shapes

_TOKENS_PER_PASS = {"cpu": 2400, "cuda": 20_000}  # bounds the memory that activations take
_SLS_TOKENS = 32  # an SLS window's activations are about those of so many tokens
_DROP_PATH = 0.1


class Encoder(nn.Module):
    """Parameters that need gradients are learned, and stay in float32.

    `width` is the number of features, and `tokens` what one window costs in the backbone's tokens.
    """

    def __init__(self, device: str, width: int, tokens: int) -> None:
        super().__init__()
        self.device = torch.device(choose_device(device))
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):  # it asks the current GPU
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


class BackboneEncoder(Encoder):
    """Holds the blocks that the graph runs, as yet in float32 on the CPU."""

    def __init__(self, backbone: Transformer, graph: Graph, device: str) -> None:
        self.profile = profile = profile_of(graph)
        super().__init__(device, backbone.features(graph), backbone.grid(graph).tokens)
        with torch.random.fork_rng([]):  # timm draws weights before it loads them
            self.backbone = backbone.load()
        del self.backbone.blocks[profile.depth :]


class AdapterEncoder(BackboneEncoder):
    def __init__(
        self, backbone: Transformer, graph: Graph, device: str, learned: Tensors | None = None
    ) -> None:
        super().__init__(backbone, graph, device)
        self.backbone.to(self.dtype)
        adapter = initial_adapter(self.profile.depth, backbone.width)
        if learned:
            adapter = [torch.tensor(learned[x]).float() for x in backbone.learned_shapes(graph)]
        self.adapter = nn.ParameterList(adapter)
        self.to(self.device)

    def forward(self, spectrograms: Tensor) -> Tensor:
        weights = unstack([stack.to(self.dtype) for stack in self.adapter])
        return self.backbone.forward(spectrograms.to(self.dtype), self.profile, weights)

    def settle(self) -> Tensors:
        tensors = {}
        for name, stack in zip(ConvAdapter._fields, self.adapter, strict=True):
            stack.data.copy_(rounded := stack.data.half())
            tensors[f"adapter.{name}"] = rounded.cpu().numpy()
        return tensors


class SlsEncoder(Encoder):
    def __init__(self, device: str, learned: Tensors | None = None) -> None:
        super().__init__(device, FEATURES, _SLS_TOKENS)
        self.sls = SlsNet(in_chans=1, num_classes=0, drop_path_rate=_DROP_PATH)
        if learned:
            self.sls.load_state_dict({x: torch.tensor(learned[f"sls.{x}"]) for x in sls_shapes()})
        self.to(self.device)

    def forward(self, spectrograms: Tensor) -> Tensor:
        # Measured in float32, as it is served.
        mixed = self.training and self.dtype != torch.float32
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            return self.sls(spectrograms[:, None]).float()

    def settle(self) -> Tensors:
        state, tensors = self.sls.state_dict(), {}
        for name in sls_shapes():
            rounded = state[name].half() if state[name].ndim > 1 else state[name].clone()
            state[name].copy_(rounded)
            tensors[f"sls.{name}"] = rounded.cpu().numpy()
        return tensors


def encoder_for(backbone: Backbone, graph: Graph, device: str, learned: Tensors | None) -> Encoder:
    if isinstance(backbone, Transformer):
        return AdapterEncoder(backbone, graph, device, learned)
    return SlsEncoder(device, learned)

"""Ways of tuning the backbone that are compared and never served. Each edits it from outside."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import Transformer
from auricle.model.adapter import Adapter
from auricle.model.attention import Attend
from auricle.model.profile import BOTTLENECK
from auricle.model.transformer import FrozenTransformer
from auricle_training.learn.network.encoders import BackboneEncoder

_PROMPTS = 32  # tokens for each block
_ADAPTFORMER_SCALE = 0.1


def _nothing(z: Tensor, taps: Tensor) -> float:
    """Stands where a convolutional adapter would."""
    return 0


def _bottleneck(width: int, activation: nn.Module) -> nn.Module:
    up = nn.Linear(BOTTLENECK, width)
    nn.init.zeros_(up.weight)
    nn.init.zeros_(up.bias)
    return nn.Sequential(nn.Linear(width, BOTTLENECK), activation, up)


class _Houlsby(nn.Module):
    """A residual bottleneck after a layer."""

    def __init__(self, layer: nn.Module, width: int) -> None:
        super().__init__()
        self.layer, self.bottleneck = layer, _bottleneck(width, nn.GELU())

    def forward(self, z: Tensor) -> Tensor:
        z = self.layer(z)
        return z + self.bottleneck(z)


class _AdaptFormer(nn.Module):
    """A block with a scaled bottleneck beside its MLP."""

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        self.block, self.bottleneck = block, _bottleneck(width, nn.ReLU())

    def forward(self, z: Tensor, attend: Attend, _: Adapter, taps: Tensor) -> tuple[Tensor, ...]:
        beside = _nothing, lambda x, _: _ADAPTFORMER_SCALE * self.bottleneck(x)
        return self.block(z, attend, beside, taps)


class _Prompted(nn.Module):
    """A block that also reads learned tokens. They are off the grid, so attention is global."""

    def __init__(self, block: nn.Module, width: int) -> None:
        super().__init__()
        self.block, self.prompts = block, nn.Parameter(0.02 * torch.randn(1, _PROMPTS, width))

    def forward(self, z: Tensor, attend: Attend, adapter: Adapter, taps: Tensor) -> list[Tensor]:
        z = torch.cat([self.prompts.expand(len(z), -1, -1), z], 1)
        return [x[:, _PROMPTS:] for x in self.block(z, attend, adapter, taps)]


def layer_norm(backbone: FrozenTransformer) -> None:
    for layer in backbone.modules():
        if isinstance(layer, nn.LayerNorm):
            layer.requires_grad_()


def bitfit(backbone: FrozenTransformer) -> None:
    for layer in backbone.modules():
        if isinstance(layer, nn.Linear):
            layer.bias.requires_grad_()


def adaptformer(backbone: FrozenTransformer) -> None:
    backbone.blocks = nn.ModuleList(_AdaptFormer(x, backbone.width) for x in backbone.blocks)


def prompts(backbone: FrozenTransformer) -> None:
    backbone.blocks = nn.ModuleList(_Prompted(x, backbone.width) for x in backbone.blocks)


def lora(backbone: FrozenTransformer) -> None:
    from peft import LoraConfig, inject_adapter_in_model  # takes seconds

    config = LoraConfig(r=BOTTLENECK, lora_alpha=BOTTLENECK, target_modules=["qkv"])
    inject_adapter_in_model(config, backbone)


def houlsby(backbone: FrozenTransformer) -> None:
    for block in backbone.blocks:
        for name in "proj", "fc2":
            block.set_submodule(name, _Houlsby(block.get_submodule(name), backbone.width))


def full(backbone: FrozenTransformer) -> None:
    backbone.requires_grad_()
    for name, buffer in list(backbone.named_buffers(recurse=False)):  # the embedding
        setattr(backbone, name, nn.Parameter(buffer.contiguous()))


Tuning = Callable[[FrozenTransformer], None]


class Tuned(BackboneEncoder):
    def __init__(self, backbone: Transformer, graph: Graph, device: str, tuning: Tuning) -> None:
        super().__init__(backbone, graph, device)
        tuning(self.backbone)
        self.to(self.device)
        for tensor in *self.parameters(), *self.buffers():
            if not tensor.requires_grad:
                tensor.data = tensor.data.to(self.dtype)

    def forward(self, spectrograms: Tensor) -> Tensor:
        cast = {name: p.to(self.dtype) for name, p in self.backbone.named_parameters()}
        inputs = spectrograms.to(self.dtype), self.profile
        return torch.func.functional_call(self.backbone, cast, inputs)

"""The SLS network (figures 1 and 2 of Vo et al.)."""

from collections import OrderedDict
from typing import Any

import torch.nn.functional as F
from timm.layers import ClassifierHead, DropPath
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

from auricle.model.profile import Grid
from auricle.model.sls.attention import sls_attention
from auricle.model.sls_shapes import CHANNELS, DEPTHS, FEATURES, HEADS, MLP_RATIO, STAGES


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 2, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs)))


class Block(nn.Module):
    def __init__(self, width: int, kernel: int, drop_path: float) -> None:
        super().__init__()
        # The paper names no position encoding. A depthwise convolution suits any size of input.
        self.position = _conv(width, width, kernel, stride=1, groups=width)
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, MLP_RATIO * width)
        self.fc2 = nn.Linear(MLP_RATIO * width, width)
        self.drop_path = DropPath(drop_path)
        for first, last in (self.qkv, self.proj), (self.fc1, self.fc2):  # both start as nothing
            nn.init.normal_(first.weight, std=width**-0.5)
            for tensor in first.bias, last.weight, last.bias:
                nn.init.zeros_(tensor)

    def forward(self, x: Tensor) -> Tensor:
        grid = Grid(x.shape[2], x.shape[3], class_tokens=0)
        x = x + F.gelu(self.position(x))
        z = x.permute(0, 2, 3, 1).flatten(1, 2)  # [B, C, M, T] -> [B, N, C]
        q, k, v = self.qkv(self.norm1(z)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        z = z + self.drop_path(self.proj(sls_attention(q, k, v, grid).transpose(1, 2).flatten(2)))
        z = z + self.drop_path(self.fc2(F.gelu(self.fc1(self.norm2(z)))))
        return z.unflatten(1, grid.shape).permute(0, 3, 1, 2)


class SlsNet(nn.Module):
    """The arguments and methods are those that timm's scripts expect."""

    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 1000,
        global_pool: str = "avg",
        drop_rate: float = 0,
        drop_path_rate: float = 0,
    ) -> None:
        super().__init__()
        self.num_classes, self.num_features, self.head_hidden_size = num_classes, FEATURES, FEATURES
        first = CHANNELS[0]
        self.stem = nn.Sequential(_conv(in_chans, first), nn.GELU(), _conv(first, first), nn.GELU())
        self.stages = nn.Sequential()
        drops = (drop_path_rate * i / (sum(DEPTHS) - 1) for i in range(sum(DEPTHS)))
        for i, (width, depth, kernel) in enumerate(STAGES):
            embed = _conv(CHANNELS[i - 1], width) if i else nn.Identity()
            blocks = nn.Sequential(*(Block(width, kernel, next(drops)) for _ in range(depth)))
            self.stages.append(nn.Sequential(OrderedDict(embed=embed, blocks=blocks)))
        self.norm = nn.LayerNorm(FEATURES)
        self.head = ClassifierHead(FEATURES, num_classes, global_pool, drop_rate)

    def get_classifier(self) -> nn.Module:
        return self.head.fc

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        self.num_classes = num_classes
        self.head.reset(num_classes, global_pool)

    def forward_features(self, images: Tensor) -> Tensor:
        x = self.stages(self.stem(images))
        return self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        return self.head(x, pre_logits)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))


# timm looks for this name in the module of a registered function.
default_cfgs = generate_default_cfgs(
    {"sls_tiny.untrained": {"first_conv": "stem.0.conv", "classifier": "head.fc"}}
)


@register_model  # type: ignore[untyped-decorator]
def sls_tiny(pretrained: bool = False, **arguments: Any) -> SlsNet:
    return build_model_with_cfg(SlsNet, "sls_tiny", pretrained, **arguments)

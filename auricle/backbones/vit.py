"""A ViT that was trained on photographs, as timm saves it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from auricle.audio.front_end import FrontEnd
from auricle.audio.presets import FAST_FRAMES, fast_front_end, paper_front_end
from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import FIXED_HOP_WINDOWS_S, Transformer, profile_of
from auricle.errors import BadSetting
from auricle.model.checkpoint import Checkpoint
from auricle.model.profile import PATCH, PROFILES, Grid, Profile, Purpose

if TYPE_CHECKING:
    from auricle.model.vit import Vit

_SHORT_S = 1  # a window up to this long takes half the frames, and half the time


class TimmVit(Transformer):
    _PREFIX = ""
    _UNUSED: tuple[str, ...] = ("head.", "norm.", "fc_norm.")  # no score depends on these
    _KERNEL = "patch_embed.proj.weight"
    _QUERIES = ".qkv.weight"  # each block has one
    _NEURONS = "blocks.0.mlp.fc1.bias"
    _TENSORS = 4, 12  # outside the blocks, and in each

    def __init__(self, checkpoint: Checkpoint) -> None:
        digest, shapes = checkpoint.identify(self._PREFIX, self._UNUSED)
        width, _, *patch = shapes[self._KERNEL]
        depth = sum(key.endswith(self._QUERIES) for key in shapes)
        # Layer scale, extra tokens or more norms would change the arithmetic unnoticed.
        plain = len(shapes) == self._TENSORS[0] + depth * self._TENSORS[1]
        gelu = checkpoint.config.get("hidden_act", "gelu") == "gelu"
        if not (plain and gelu and patch == [PATCH, PATCH]):
            raise BadSetting(
                f"The backbone {checkpoint.name!r} is not a plain ViT with 16 x 16 patches."
            )
        super().__init__(checkpoint, digest, width, shapes[self._NEURONS][0], depth)

    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd:
        if purpose == "paper":
            return paper_front_end(rate, window_s)
        short = purpose != "fast" and window_s <= _SHORT_S
        return fast_front_end(rate, window_s, FAST_FRAMES // 2 if short else FAST_FRAMES)

    def fixed_windows_s(self, purpose: Purpose) -> Sequence[float] | None:
        return FIXED_HOP_WINDOWS_S if purpose == "paper" else None

    def profile(self, purpose: Purpose = "fast") -> Profile:
        profile = PROFILES[purpose]
        if purpose == "paper":
            return profile
        blocks = sorted({min(block, self.depth) for block in profile.pooled_blocks})
        return replace(profile, pooled_blocks=tuple(blocks))

    def grid(self, graph: Graph) -> Grid:
        return profile_of(graph).grid(graph.mels, graph.frames)

    def load(self) -> "Vit":
        from auricle.model.vit import Vit, from_timm

        return Vit(from_timm(self.folder))

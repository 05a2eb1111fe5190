"""Finds backbones by name, and holds those that one process may run."""

from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError

from auricle import defaults
from auricle.backbones.ast import HuggingFaceAst
from auricle.backbones.backbone import Backbone
from auricle.backbones.sls import Sls
from auricle.backbones.transformer import Transformer
from auricle.backbones.vit import TimmVit
from auricle.backbones.whisper import Whisper
from auricle.errors import BadSetting
from auricle.model.checkpoint import Checkpoint

# By the `model_type` in a checkpoint's config. timm's has none.
_KINDS: dict[str | None, Callable[[Checkpoint], Transformer]] = {
    None: TimmVit,
    "audio-spectrogram-transformer": HuggingFaceAst,
    "whisper": Whisper,
}


def find_backbone(name: str = defaults.BACKBONE) -> Transformer:
    """`name` is a folder, or a model on Hugging Face."""
    checkpoint = Checkpoint.find(name)
    try:
        return _KINDS[checkpoint.config.get("model_type")](checkpoint)
    except (OSError, SafetensorError, TypeError, ValueError, KeyError) as error:
        raise BadSetting(
            f"The backbone {checkpoint.name!r} is not a timm ViT, an AST or a Whisper: {error}"
        ) from error


class Backbones:
    """The first is the one that `/embed` uses with no task. The SLS network is always there."""

    def __init__(self, *given: str | Path | Backbone) -> None:
        found = [x if isinstance(x, Backbone) else find_backbone(str(x)) for x in given]
        self._by_digest = {backbone.digest: backbone for backbone in [*found, Sls()]}
        self.first = next(iter(self._by_digest.values()))

    def __contains__(self, digest: str) -> bool:
        return digest in self._by_digest

    def __getitem__(self, digest: str) -> Backbone:
        return self._by_digest[digest]

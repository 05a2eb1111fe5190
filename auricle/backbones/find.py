"""From a name to a backbone, and the backbones that one engine runs."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError

from auricle import defaults
from auricle.backbones.ast import HuggingFaceAst
from auricle.backbones.backbone import Backbone
from auricle.backbones.download import download, is_damaged
from auricle.backbones.sls import Sls
from auricle.backbones.transformer import Transformer
from auricle.backbones.vit import TimmVit
from auricle.backbones.whisper import Whisper
from auricle.errors import BadSetting, Unavailable
from auricle.model.checkpoint import Checkpoint

# Their digests, by name. Nothing else is fetched unless the user names it.
BUILT_IN = {
    defaults.VIT_B: "59e84cbffcab4f9a15c15e6ec7336b2a10ae2cab2c87180f0f6441a153b7afda",
    defaults.VIT_S: "8e6dc0e1a6fbaa18f4b0e5f8851284a6e9c37dc4d72325b3d0a23b2be2e01e5c",
    defaults.WHISPER: "5191a97343b04a947659e7f7e57e21104c1c234a2a36168bbc80b61c7c90d7c8",
}
RETRY_S = 10  # after a failed fetch, so that requests do not each wait for a network that is down

# By the `model_type` in a checkpoint's config. timm's has none.
_KINDS: dict[str | None, Callable[[Checkpoint], Transformer]] = {
    None: TimmVit,
    "audio-spectrogram-transformer": HuggingFaceAst,
    "whisper": Whisper,
}

_log = logging.getLogger("auricle")


def find_backbone(name: str = defaults.VIT_B) -> Transformer:
    """`name` is a folder, or a model on Hugging Face."""
    if (folder := Path(name).resolve()).is_dir():
        return _open(Checkpoint(folder.name, folder))
    checkpoint = download(name)
    # The digest vouches for a built-in backbone's weights, so a start reads them only once.
    if checkpoint.name in BUILT_IN and not is_damaged(checkpoint, weights=False):
        with suppress(BadSetting):
            return _checked(_open(checkpoint), checkpoint.name)
    if is_damaged(checkpoint):
        _log.warning("The cached backbone %s is damaged. Downloading it again.", checkpoint.name)
        checkpoint = download(name, again=True)
    return _checked(_open(checkpoint), checkpoint.name)


def has_changed(backbone: Backbone) -> bool:
    """Whether its folder no longer holds the weights that it was opened with."""
    if not isinstance(backbone, Transformer):
        return False
    try:
        return _open(Checkpoint(backbone.name, backbone.folder)).digest != backbone.digest
    except BadSetting:
        return True


class Backbones:
    """Those that are given, the SLS network, and the built-in ones, each fetched on first use."""

    def __init__(self, *given: str | Path | Backbone) -> None:
        self.given = [_named(x) for x in given]
        self._found = {backbone.digest: backbone for backbone in [Sls(), *self.given]}
        self._built_in = {digest: _BuiltIn(name) for name, digest in BUILT_IN.items()}

    @property
    def first(self) -> Backbone:
        """The one that `/embed` uses with no task."""
        frozen = (backbone for backbone in self.given if not isinstance(backbone, Sls))
        return next(frozen, None) or self[BUILT_IN[defaults.VIT_B]]

    def __contains__(self, digest: str) -> bool:
        return digest in self._found or digest in self._built_in

    def __getitem__(self, digest: str) -> Backbone:
        return self._found.get(digest) or self._built_in[digest].get()


class _BuiltIn:
    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._backbone: Backbone | None = None
        self._failure, self._retry_at = "", time.monotonic()

    def get(self) -> Backbone:
        with self._lock:
            if self._backbone is None and time.monotonic() >= self._retry_at:
                try:
                    # A folder may have the name.
                    self._backbone = _checked(find_backbone(self._name), self._name)
                except BadSetting as error:
                    _log.error("%s", error)
                    self._failure, self._retry_at = str(error), time.monotonic() + RETRY_S
            if self._backbone is None:
                raise Unavailable(self._failure)
            return self._backbone


def _named(given: str | Path | Backbone) -> Backbone:
    """`sls` is for a server of SLS tasks alone: a new store then gets no task that needs more."""
    if isinstance(given, Backbone):
        return given
    return Sls() if given == Sls.name else find_backbone(str(given))


def _open(checkpoint: Checkpoint) -> Transformer:
    try:
        return _KINDS[checkpoint.config.get("model_type")](checkpoint)
    except (OSError, SafetensorError, TypeError, ValueError, KeyError) as error:
        raise BadSetting(
            f"The backbone {checkpoint.name!r} is not a timm ViT, an AST or a Whisper: {error}"
        ) from error


def _checked(backbone: Transformer, name: str) -> Transformer:
    """Refuses other weights under a built-in name."""
    if backbone.digest != (digest := BUILT_IN.get(name, backbone.digest)):
        raise BadSetting(
            f"The weights of {backbone.name!r} have the digest {backbone.digest[:12]}, not "
            f"{digest[:12]}. Delete them from Hugging Face's cache, or pass --backbone FOLDER."
        )
    return backbone

"""An Audio Spectrogram Transformer, as Hugging Face's transformers saves it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from auricle.audio.front_end import FrontEnd
from auricle.backbones.transformer import FIXED_HOP_WINDOWS_S
from auricle.backbones.vit import TimmVit
from auricle.model.checkpoint import PREPROCESSOR, Checkpoint
from auricle.model.profile import Purpose

if TYPE_CHECKING:
    from auricle.model.vit import Vit

_DECIBELS = 10 / math.log(10)  # in each natural log


class HuggingFaceAst(TimmVit):
    _PREFIX = "audio_spectrogram_transformer."
    _UNUSED = ("classifier.", "layernorm.")
    _KERNEL = "embeddings.patch_embeddings.projection.weight"
    _QUERIES = ".query.weight"
    _TENSORS = 5, 16

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._config, self._preprocessor = checkpoint.config, checkpoint.json(PREPROCESSOR)

    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd:
        """What transformers' ASTFeatureExtractor does with this config."""
        config, rate = self._preprocessor, self.fixed_rate
        mean, spread = (config["mean"], 2 * config["std"]) if config["do_normalize"] else (0, 1)
        window, hop, frame_length = round(rate * window_s), rate // 100, rate // 40
        return FrontEnd(
            sample_rate=rate,
            window=window,
            frames=math.ceil(window / hop),
            hop=hop,
            frame_length=frame_length,
            taper="hann",
            convention="kaldi",
            fft=2 ** math.ceil(math.log2(frame_length)),
            mels=config["num_mel_bins"],
            band_hz=(20, rate / 2),
            floor_db=_DECIBELS * math.log(np.finfo(np.float32).eps),
            centre_db=_DECIBELS * mean,
            spread_db=_DECIBELS * spread,
        )

    def fixed_windows_s(self, purpose: Purpose) -> Sequence[float]:
        return FIXED_HOP_WINDOWS_S

    @property
    def fixed_rate(self) -> int:
        return self._preprocessor["sampling_rate"]

    def keeping_level(self, front_end: FrontEnd, quiet_db: float, loud_db: float) -> FrontEnd:
        return front_end.model_copy(update={"level": "kept"})

    def load(self) -> "Vit":
        from auricle.model.vit import Vit, from_hugging_face

        return Vit(from_hugging_face(self.folder, self._config))

"""An Audio Spectrogram Transformer, as Hugging Face's transformers saves it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from auricle.audio.front_end import Floats, FrontEnd
from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import FIXED_HOP_WINDOWS_S
from auricle.backbones.vit import TimmVit
from auricle.model.checkpoint import PREPROCESSOR, WEIGHTS, Checkpoint
from auricle.model.profile import Profile, Purpose

if TYPE_CHECKING:
    from auricle.model.vit import Vit

_DECIBELS = 10 / math.log(10)  # in each natural log
_FRAMES_PER_S = 100


class HuggingFaceAst(TimmVit):
    """Runs as it was trained, unless the paper's profile is asked for."""

    _PREFIX = "audio_spectrogram_transformer."
    _UNUSED = ("classifier.", "layernorm.")
    _KERNEL = "embeddings.patch_embeddings.projection.weight"
    _QUERIES = ".query.weight"
    _NEURONS = "encoder.layer.0.intermediate.dense.bias"
    _TENSORS = 5, 16

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._config, self._preprocessor = checkpoint.config, checkpoint.json(PREPROCESSOR)
        stride = self._config["frequency_stride"], self._config["time_stride"]
        self._as_trained = Profile(stride, "global", "class", (self.depth,))
        self._frames: int = self._config["max_length"]
        with safe_open(self.folder / WEIGHTS, "np") as file:
            prefix = self._PREFIX if self._PREFIX + self._KERNEL in file.keys() else ""  # noqa: SIM118
            self._final_norm = [
                file.get_tensor(f"{prefix}layernorm.{x}") for x in ("weight", "bias")
            ]

    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd:
        """What transformers' ASTFeatureExtractor does with this config, which pads short audio."""
        config, rate = self._preprocessor, self.fixed_rate
        mean, spread = (config["mean"], 2 * config["std"]) if config["do_normalize"] else (0, 1)
        window, hop, frame_length = round(rate * window_s), rate // _FRAMES_PER_S, rate // 40
        frames, paper = math.ceil(window / hop), purpose == "paper"
        return FrontEnd(
            sample_rate=rate,
            window=window,
            frames=frames if paper else max(frames, self._frames),
            hop=hop,
            frame_length=frame_length,
            taper="hann",
            convention="kaldi",
            fft=2 ** math.ceil(math.log2(frame_length)),
            mels=config["num_mel_bins"],
            band_hz=(20, rate / 2),
            level="normalised" if paper else "kept",
            floor_db=_DECIBELS * math.log(np.finfo(np.float32).eps),
            centre_db=_DECIBELS * mean,
            spread_db=_DECIBELS * spread,
        )

    def fixed_windows_s(self, purpose: Purpose) -> Sequence[float]:
        if purpose == "paper":
            return FIXED_HOP_WINDOWS_S
        longest_s = self._frames / _FRAMES_PER_S
        return [x for x in FIXED_HOP_WINDOWS_S if x <= longest_s] or [longest_s]

    @property
    def fixed_rate(self) -> int:
        return self._preprocessor["sampling_rate"]

    def keeping_level(self, front_end: FrontEnd, quiet_db: float, loud_db: float) -> FrontEnd:
        return front_end.model_copy(update={"level": "kept"})

    def profile(self, purpose: Purpose = "fast") -> Profile:
        return super().profile(purpose) if purpose == "paper" else self._as_trained

    def embedding(self, graph: Graph, features: Floats) -> NDArray[np.float64]:
        """As it was trained, this is transformers' `pooler_output`.

        The final norm's scale and shift stay out of the features. The digest does not cover them,
        and a head would undo them when it standardises.
        """
        if graph.profile != self._as_trained:
            return super().embedding(graph, features)
        scale, shift = self._final_norm
        return features.astype(np.float64) * scale + shift

    def load(self) -> "Vit":
        from auricle.model.vit import Vit, from_hugging_face

        return Vit(from_hugging_face(self.folder, self._config))

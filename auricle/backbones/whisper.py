"""The encoder of OpenAI's Whisper, as Hugging Face's transformers saves it."""

import math
from typing import TYPE_CHECKING

from auricle.audio.front_end import FrontEnd
from auricle.audio.presets import RATE
from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import Transformer, profile_of
from auricle.errors import BadSetting, BadTaskFile
from auricle.model.checkpoint import WHISPER_ENCODER, Checkpoint
from auricle.model.profile import Grid, Profile, Purpose

if TYPE_CHECKING:
    from auricle.model.whisper import WhisperEncoder

_STRIDE = (1, 2)  # one row, and a token for two frames
_FRAME = 400  # samples at 16 kHz
# The longest window for each number of frames, so that few graphs serve them all. Those that fill
# their frames have Whisper's own hop of 10 ms.
_FRAMES = {0.5: 50, 1: 100, 2: 200, 3: 300, math.inf: 500}
# Whisper reads (dB + 40) / 40, on a scale where white noise of unit variance is at 5.74 dB.
_CENTRE_DB, _SPREAD_DB = -45.74, 40
_FLOOR_DB = -50  # as a ViT's. Whisper's own is lower, where recorders and codecs differ


class Whisper(Transformer):
    def __init__(self, checkpoint: Checkpoint) -> None:
        unused = "layer_norm.", "model.decoder.", "proj_out."
        digest, shapes = checkpoint.identify(WHISPER_ENCODER, unused)
        config = checkpoint.config
        width, self._mels, _ = shapes["conv1.weight"]
        depth, self._heads = config["encoder_layers"], config["encoder_attention_heads"]
        self._positions = shapes["embed_positions.weight"][0]
        if len(shapes) != 5 + 15 * depth or config.get("activation_function", "gelu") != "gelu":
            raise BadSetting(f"The backbone {checkpoint.name!r} is not a plain Whisper.")
        super().__init__(checkpoint, digest, width, shapes["layers.0.fc1.bias"][0], depth)

    def front_end(self, window_s: float, rate: int, purpose: Purpose = "fast") -> FrontEnd:
        """Above 16 kHz the mel scale stretches with the rate, as if the audio were slowed down."""
        frames = next(count for most_s, count in _FRAMES.items() if window_s <= most_s)
        window, stretch = max(round(rate * window_s), 256), max(rate / RATE, 1)
        hop = math.ceil(window / frames)
        frame_length = max(_FRAME * min(rate, RATE) // RATE, math.ceil(1.25 * hop))
        return FrontEnd(
            sample_rate=rate,
            window=window,
            frames=frames,
            hop=hop,
            frame_length=frame_length,
            taper="hann",
            convention="whisper",
            fft=frame_length,
            mels=self._mels,
            band_hz=(30 * rate / RATE, 7600 * rate / RATE),  # resamplers disagree on the top 5%
            mel_corner_hz=1000 * stretch,
            floor_db=_FLOOR_DB,
            centre_db=_CENTRE_DB,
            spread_db=_SPREAD_DB,
        )

    def profile(self, purpose: Purpose = "fast") -> Profile:
        """Early blocks are best for sounds and late ones for words, so a task pools them all."""
        depth = math.ceil(self.depth / 2) if purpose == "anomaly" else self.depth
        return Profile(_STRIDE, "global", "statistics", tuple(range(1, depth + 1)))

    def grid(self, graph: Graph) -> Grid:
        return Grid(1, math.ceil(graph.frames / 2), class_tokens=0)

    def check(self, graph: Graph) -> None:
        super().check(graph)
        profile = profile_of(graph)
        fits = graph.mels == self._mels and self.grid(graph).tokens <= self._positions
        if not fits or profile.stride != _STRIDE or profile.pooling == "class":
            raise BadTaskFile(
                f"{self.name} reads {self._mels} mels and up to {2 * self._positions} frames at a "
                f"stride of {_STRIDE}, and has no class token. Train the task again."
            )

    def load(self) -> "WhisperEncoder":
        from auricle.model.whisper import WhisperEncoder

        return WhisperEncoder(self.folder, self.depth, self._heads)

"""Backbones of the real sizes with random weights, tasks on them, and their answers on the CPU."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers as hf
from timm.models._hub import save_for_hf

from auricle.audio.front_end import Floats
from auricle.audio.presets import RATE
from auricle.audio.windows import Window
from auricle.backbones.backbone import Backbone
from auricle.backbones.find import Backbones, find_backbone
from auricle.backbones.sls import Sls
from auricle.defaults import Precision
from auricle.engine.cache import GraphCache
from auricle.engine.cuda.runner import Gpu
from auricle.engine.engine import Engine
from auricle.model.profile import Purpose
from auricle.task.file import TaskFile
from tests.makers import noise, random_joined, random_standalone, random_task, tone

LABELS = [str(number) for number in range(50)]


@dataclass(frozen=True)
class Shape:
    backbone: str
    purpose: Purpose
    seconds: float
    kind: str = "adapter"

    def __str__(self) -> str:
        return f"{self.backbone}, {self.purpose}, {self.seconds:g} s, {self.kind}"


VIT_S, WHISPER = Shape("ViT-S", "default", 5), Shape("Whisper", "default", 1)
FAST, PAPER = Shape("ViT-B", "fast", 5), Shape("ViT-B", "paper", 5)
SLS, JOINED = Shape("SLS", "default", 1, "standalone"), Shape("ViT-S", "default", 1, "joined")
AST = Shape("AST", "default", 10, "linear")


class Subjects:
    """If `tiny`, each backbone is a few numbers wide."""

    def __init__(self, folder: Path, device: str, *, tiny: bool) -> None:
        self.folder, self.device, self.tiny = folder, device, tiny
        torch.manual_seed(0)
        hf.logging.disable_progress_bar()
        self.backbones: dict[str, Backbone] = {
            "ViT-B": self._vit("vit_base_patch16_224"),
            "ViT-S": self._vit("vit_small_patch16_224"),
            "Whisper": self._whisper(),
            "AST": self._ast(),
            "SLS": Sls(),
        }
        self._by_digest = {backbone.digest: backbone for backbone in self.backbones.values()}
        self._network = cache(lambda digest: self._by_digest[digest].load())
        self.engine = self.new_engine("auto")

    def new_engine(self, precision: Precision) -> Engine:
        """On the CPU too, it has the CUDA runner."""
        return Engine(Backbones(*self.backbones.values()), Gpu(self.device, precision))

    def drop_graphs(self, room: int = 100) -> GraphCache[Any]:
        """`engine` starts again with none, and keeps that many."""
        self.engine.device.graphs = GraphCache(room, lambda _: 1)
        return self.engine.device.graphs

    def task(self, shape: Shape, seed: int) -> TaskFile:
        """Each seed gives another adapter and another head."""
        if shape.kind == "standalone":
            return random_standalone(seed=seed, labels=LABELS)
        backbone = self.backbones[shape.backbone]
        fields: dict[str, Any] = {
            "seed": seed,
            "labels": LABELS,
            "front_end": backbone.front_end(shape.seconds, RATE, shape.purpose),
            "profile": backbone.profile(shape.purpose),
        }
        if shape.kind == "joined":
            return random_joined(backbone, self.backbones["Whisper"], **fields)
        return random_task(backbone, kind=shape.kind, **fields)

    @torch.no_grad()
    def on_cpu(self, file: TaskFile, window: Window) -> Floats:
        """The features in float32, with no engine and no batch."""
        parts = []
        for branch, learned in zip(file.manifest.branches, file.learned, strict=True):
            graph, backbone = branch.graph, self._by_digest[branch.graph.backbone]
            inputs = [torch.tensor(x).float() for x in backbone.inputs(graph, learned)]
            spectrogram = torch.tensor(branch.front_end.spectrogram(window.samples))
            parts.append(
                backbone.run(self._network(graph.backbone), graph, spectrogram[None], inputs)
            )
        return torch.cat(parts, 1)[0].numpy()

    def _vit(self, name: str) -> Backbone:
        sizes = {"embed_dim": 16, "num_heads": 2} if self.tiny else {}
        model = timm.create_model(name, num_classes=0, **sizes)
        save_for_hf(model, str(self.folder / name), model_args=sizes, safe_serialization=True)
        return find_backbone(str(self.folder / name))

    def _whisper(self) -> Backbone:
        config = hf.WhisperConfig(**whisper_sizes(12 if self.tiny else 384))
        model = hf.WhisperForConditionalGeneration(config)
        for stem in model.model.encoder.conv1, model.model.encoder.conv2:
            torch.nn.init.kaiming_normal_(stem.weight)  # or its positions would drown the sound
        model.save_pretrained(self.folder / "whisper")
        return find_backbone(str(self.folder / "whisper"))

    def _ast(self) -> Backbone:
        sizes = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
        config = hf.ASTConfig(**sizes if self.tiny else {})
        hf.ASTForAudioClassification(config).save_pretrained(self.folder / "ast")
        hf.ASTFeatureExtractor().save_pretrained(self.folder / "ast")
        return find_backbone(str(self.folder / "ast"))


def whisper_sizes(width: int) -> dict[str, int]:
    """Whisper-tiny's encoder has a width of 384. No decoder runs."""
    encoder = {"encoder_layers": 4, "encoder_attention_heads": 6, "encoder_ffn_dim": 4 * width}
    return {"d_model": width, "decoder_layers": 0, **encoder}


def sound(shape: Shape, seed: int) -> Window:
    hz = np.random.default_rng(seed).uniform(200, 6000)
    return Window.of(tone(hz, shape.seconds, seed=seed) + noise(shape.seconds, seed=seed))

"""transformers' own classifier of the same size, under torch.compile with CUDA graphs."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import torch
import transformers as hf

from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import Transformer, profile_of
from auricle.backbones.whisper import Whisper
from benchmarks.gpu.subjects import LABELS, whisper_sizes
from benchmarks.harness.timing import Call, in_turns

_Key = tuple[Graph, int, bool, str, str]  # with the width, whether it is Whisper, device, precision


class Peer(ProcessPoolExecutor):
    """It has a process of its own, so that it compiles while the checks run."""

    def __init__(
        self, backbone: Transformer, graph: Graph, device: str, precision: str, sizes: Sequence[int]
    ) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self._key = graph, backbone.width, isinstance(backbone, Whisper), device, precision
        self.compiling = [self.submit(_times, self._key, size, 0) for size in sizes]

    def times(self, size: int, turn_ms: float) -> list[float]:
        return self.submit(_times, self._key, size, turn_ms).result()


def _times(key: _Key, size: int, turn_ms: float) -> list[float]:
    with torch.inference_mode():
        return in_turns({"peer": _compiled(key, size)}, 1, turn_ms)["peer"]


@cache
def _compiled(key: _Key, size: int) -> Call:
    """From a batch of spectrograms in pinned memory to its scores on the host."""
    graph, width, whisper, device, precision = key
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model = (_whisper if whisper else _ast)(graph, width).to(device, dtype).eval()
    shape = (graph.mels, graph.frames) if whisper else (graph.frames, graph.mels)
    spectrograms = torch.randn(size, *shape, pin_memory=device != "cpu")

    def scores(batch: torch.Tensor) -> torch.Tensor:
        return model(batch.to(dtype)).logits.float().softmax(1)

    if device == "cpu":  # traced alike, but no kernel is built
        compiled = torch.compile(scores, dynamic=False, backend="eager")
    else:
        compiled = torch.compile(scores, dynamic=False, mode="reduce-overhead")

    def call() -> object:
        return compiled(spectrograms.to(device, non_blocking=True)).cpu().numpy()

    for _ in range(3):  # it compiles, captures, and then replays
        call()
    return call


def _ast(graph: Graph, width: int) -> torch.nn.Module:
    profile = profile_of(graph)
    config = hf.ASTConfig(
        max_length=graph.frames,
        frequency_stride=profile.stride[0],
        time_stride=profile.stride[1],
        num_hidden_layers=profile.depth,
        hidden_size=width,
        num_attention_heads=max(width // 64, 1),
        intermediate_size=4 * width,
        num_labels=len(LABELS),
    )
    return hf.ASTForAudioClassification(config)


def _whisper(graph: Graph, width: int) -> torch.nn.Module:
    """It reads the window's own frames, and is not padded to 30 s."""
    sizes = whisper_sizes(width) | {"max_source_positions": graph.frames // 2}
    return hf.WhisperForAudioClassification(hf.WhisperConfig(**sizes, num_labels=len(LABELS)))

"""A study's times. Each is the least of a few repeats, as other work can only add to a time.

A trial's wall time would include every pause and restart, so it is one step's time x its steps.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from auricle.backbones.find import Backbones
from auricle.backbones.transformer import Transformer
from auricle.engine.devices import choose_device
from auricle.engine.engine import Engine
from auricle.engine.runner import Row
from auricle.model.attention import attention_for
from auricle.model.profile import Attention, Grid
from auricle_training.studies.trials.results import Results
from auricle_training.studies.trials.trials import Trial

_HEADS, _HEAD_WIDTH = 12, 64  # ViT-B's


class Stopwatch:
    def __init__(self, backbone: Transformer, results: Results, device: str, afresh: bool) -> None:
        self._backbone, self._results, self._afresh = backbone, results, afresh
        self._device = choose_device(device)
        self._taken: set[tuple[object, ...]] = set()

    def training_s(self, trial: Trial) -> float:
        """Leaves out reading the clips, augmenting them and measuring the result."""
        graph = trial.graph

        def prepare() -> Callable[[], object]:
            encoder = trial.method.encoder(self._backbone, graph, self._device)
            batch = torch.randn(trial.batch, graph.mels, graph.frames, device=encoder.device)
            if not encoder.learned():
                return partial(encoder, batch)
            optimiser = torch.optim.AdamW(encoder.learned(), 0, fused=True)

            def step() -> None:
                for part in batch.split(encoder.rows):
                    encoder(part).square().mean().backward()
                optimiser.step()
                optimiser.zero_grad()

            return step

        return trial.steps * self._time(prepare, 3, trial.method.name, graph.name, trial.batch)

    def served_s(self, trial: Trial) -> float:
        """The model call for one window, as a server makes it."""
        graph = trial.graph

        def prepare() -> Callable[[], object]:
            engine = Engine(Backbones(self._backbone), self._device)
            spectrogram = np.zeros((graph.mels, graph.frames), np.float32)
            (branch,) = engine.load(trial.file).branches
            return partial(engine.run, branch.graph, [Row(spectrogram, branch.weights)])

        return self._time(prepare, 30, "served", graph.name)

    def attention_s(self, attention: Attention, grid: Grid) -> float:
        """One step in PyTorch, in float32, with its fused kernels allowed."""

        def prepare() -> Callable[[], object]:
            qkv = torch.randn(3, 1, _HEADS, grid.tokens, _HEAD_WIDTH, device=self._device)
            return partial(attention_for(attention, grid, qkv.device), *qkv)

        kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with sdpa_kernel(kernels):
            return self._time(prepare, 10, attention, grid)

    def _time(
        self, prepare: Callable[[], Callable[[], object]], repeats: int, *key: object
    ) -> float:
        def least() -> float:
            call, times = prepare(), []
            for _ in range(1 + repeats):  # the first call is slow
                start = time.perf_counter()
                call()
                if self._device != "cpu":
                    torch.cuda.synchronize(self._device)
                times.append(time.perf_counter() - start)
            return min(times)

        folder = self._results.folder("time", self._backbone.digest, self._device, *key)
        afresh = self._afresh and key not in self._taken
        self._taken.add(key)
        return self._results.recall(folder, least, afresh=afresh)

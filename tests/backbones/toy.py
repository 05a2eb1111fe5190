"""A backbone that is no transformer: each band's mean level, mixed by a frozen matrix."""

import numpy as np
import torch

from auricle.audio.presets import fast_front_end
from auricle.backbones.backbone import Backbone
from auricle.model.profile import PROFILES

BANDS, WIDTH = 16, 8
MIX = np.random.default_rng(0).normal(size=(WIDTH, BANDS)).astype(np.float32)


class Toy(Backbone):
    name, digest = "toy", "7" * 64

    def front_end(self, window_s, rate, purpose="fast"):
        return fast_front_end(rate, window_s).model_copy(update={"mels": BANDS})

    def profile(self, purpose="fast"):
        return PROFILES["fast"]

    def check(self, graph):
        pass

    def features(self, graph):
        return WIDTH

    def load(self):
        network = torch.nn.Linear(BANDS, WIDTH, bias=False).requires_grad_(False)
        network.weight.copy_(torch.from_numpy(MIX))
        return network

    def run(self, network, graph, spectrograms, inputs):
        return network(spectrograms.mean(2))

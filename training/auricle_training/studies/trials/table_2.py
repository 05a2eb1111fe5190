"""The nine methods of the paper's Table 2."""

from dataclasses import dataclass

import torch

from auricle.backbones.backbone import Graph
from auricle.backbones.transformer import Transformer
from auricle_training.learn.network.encoders import AdapterEncoder, BackboneEncoder
from auricle_training.studies.trials import tunings


@dataclass(frozen=True)
class Method:
    name: str
    paper_millions: float  # of parameters
    rate: float | None  # in the fast profile; None if only a head is fitted, in closed form
    tuning: tunings.Tuning | None = None  # None for the product's own methods

    def encoder(
        self, backbone: Transformer, graph: Graph, device: str, seed: int = 0
    ) -> BackboneEncoder:
        torch.manual_seed(seed)
        if self.tuning:
            return tunings.Tuned(backbone, graph, device, self.tuning)
        network = AdapterEncoder(backbone, graph, device)
        return network if self.rate else network.requires_grad_(False)


ADAPTER = Method("convolutional adapter", 3.5, 1e-3)
FULL = Method("full fine-tuning", 86.33, 1e-4, tunings.full)
# The fewer the parameters, the higher the rate. None but the adapter's was searched for.
METHODS = (
    Method("linear", 0.26, None),
    Method("LayerNorm tuning", 0.27, 5e-3, tunings.layer_norm),
    Method("BitFit", 0.32, 5e-3, tunings.bitfit),
    Method("AdaptFormer", 1.43, 3e-3, tunings.adaptformer),
    Method("prompt tuning", 2.17, 1e-2, tunings.prompts),
    Method("LoRA", 2.6, 1e-3, tunings.lora),
    Method("Houlsby", 2.62, 1e-3, tunings.houlsby),
    ADAPTER,
    FULL,
)

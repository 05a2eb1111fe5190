"""Turns a backbone into an OpenVINO graph whose inputs include a task's weights.

This runs as a process of its own, so that a CPU server never holds torch in its memory.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from auricle.backbones.backbone import Backbone, Graph
from auricle.engine.openvino.int8 import quantise
from auricle.engine.openvino.runtime import ov


class _Flat(nn.Module):
    def __init__(self, backbone: Backbone, graph: Graph) -> None:
        super().__init__()
        self._backbone, self._graph, self.network = backbone, graph, backbone.load()

    def forward(self, spectrogram: Tensor, *weights: Tensor) -> Tensor:
        return self._backbone.run(self.network, self._graph, spectrogram, weights)


def export(backbone: Backbone, graph: Graph, scales: Path | None, out: Path) -> None:
    flat = _Flat(backbone, graph)
    if scales:
        quantise(flat.network, load_file(scales), adapted=graph.learned)
    weights = (torch.tensor(x).float() for x in backbone.example_inputs(graph))
    inputs = torch.zeros(1, graph.mels, graph.frames), *weights
    with torch.no_grad():
        program = torch.export.export(flat, inputs)
    model = ov.convert_model(program, input=[list(tensor.shape) for tensor in inputs])
    ov.save_model(model, out, compress_to_fp16=False)

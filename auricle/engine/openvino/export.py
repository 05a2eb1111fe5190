"""Turns the PyTorch backbone into an OpenVINO graph whose inputs include the adapter's weights.

This runs as a process of its own, so that a CPU server never holds torch in its memory.
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from auricle.engine.openvino.int8 import quantise
from auricle.engine.openvino.runtime import ov
from auricle.model.adapter import ConvAdapter, initial_adapter, unstack
from auricle.model.profile import Profile
from auricle.model.vit import Vit
from auricle.task.manifest import Graph


class _Flat(nn.Module):
    def __init__(self, backbone: Vit, profile: Profile) -> None:
        super().__init__()
        self.backbone, self.profile = backbone, profile

    def forward(self, spectrogram: Tensor, *weights: Tensor) -> Tensor:
        size = len(ConvAdapter._fields)
        adapter = [ConvAdapter(*weights[i : i + size]) for i in range(0, len(weights), size)]
        return self.backbone(spectrogram, self.profile, adapter)


def export(backbone: Vit, graph: Graph) -> ov.Model:
    adapter = unstack(initial_adapter(graph.profile.depth, backbone.width))
    inputs = torch.zeros(1, graph.mels, graph.frames), *(t.clone() for a in adapter for t in a)
    with torch.no_grad():
        program = torch.export.export(_Flat(backbone, graph.profile), inputs)
    return ov.convert_model(program, input=[list(tensor.shape) for tensor in inputs])


def main(out: str, graph_json: str, folder: str, scales: str | None = None) -> None:
    backbone = Vit.load(Path(folder))
    if scales:
        quantise(backbone, load_file(scales))
    model = export(backbone, Graph.model_validate_json(graph_json))
    ov.save_model(model, out, compress_to_fp16=False)


if __name__ == "__main__":
    main(*sys.argv[1:])

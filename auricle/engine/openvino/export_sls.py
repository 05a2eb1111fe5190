"""Turns the SLS network into an OpenVINO graph whose inputs are a spectrogram and every weight.

Like `export.py`, this runs as a process of its own.
"""

import sys

import numpy as np
import torch
from torch import Tensor, nn

from auricle.engine.openvino.fold import fold_norms
from auricle.engine.openvino.runtime import ov
from auricle.model.sls.network import SlsNet
from auricle.model.sls_shapes import sls_shapes
from auricle.task.manifest import SlsGraph


def export(graph: SlsGraph) -> ov.Model:
    network = SlsNet(in_chans=1, num_classes=0).eval()
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            network.set_submodule(name, nn.Identity())
    folded = fold_norms({name: np.ones(shape) for name, shape in sls_shapes().items()})

    class Flat(nn.Module):
        def forward(self, spectrogram: Tensor, *weights: Tensor) -> Tensor:
            named = dict(zip(folded, weights, strict=True))
            return torch.func.functional_call(network, named, spectrogram[:, None])

    inputs = torch.zeros(1, graph.mels, graph.frames), *map(torch.tensor, folded.values())
    with torch.no_grad():
        program = torch.export.export(Flat(), inputs)
    return ov.convert_model(program, input=[list(tensor.shape) for tensor in inputs])


if __name__ == "__main__":
    out, graph_json = sys.argv[1:]
    ov.save_model(export(SlsGraph.model_validate_json(graph_json)), out, compress_to_fp16=False)

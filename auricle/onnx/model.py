"""Joins the steps of a task, and exports them."""

import json
import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxscript import optimizer
from torch import Tensor, nn

from auricle.backbones.backbone import Backbone, Tensors
from auricle.backbones.find import Backbones
from auricle.onnx.head import in_torch
from auricle.onnx.spectrogram import Spectrogram
from auricle.onnx.windows import Windows, cut
from auricle.task.file import TaskFile
from auricle.task.manifest import Branch

_OPSET = 20


class _Branch(nn.Module):
    def __init__(self, branch: Branch, backbone: Backbone, learned: Tensors) -> None:
        super().__init__()
        self._backbone, self._graph = backbone, branch.graph
        self._inputs = [torch.tensor(x).float() for x in backbone.inputs(self._graph, learned)]
        self.spectrogram, self.network = Spectrogram(branch.front_end), backbone.load()

    def forward(self, windows: Windows) -> Tensor:
        spectrograms = self.spectrogram(windows)
        return self._backbone.run(self.network, self._graph, spectrograms, self._inputs)


class _Task(nn.Module):
    def __init__(self, file: TaskFile, backbones: list[Backbone]) -> None:
        super().__init__()
        self._window = file.manifest.front_end.window
        self.branches = nn.ModuleList(map(_Branch, file.manifest.branches, backbones, file.learned))
        self.head = in_torch(file.head())

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, and the best label's index, which for silence is one past the last."""
        windows = cut(samples, self._window)
        features = torch.cat([branch(windows) for branch in self.branches], 1)
        scores = self.head(features, windows.loudness)
        return scores, torch.where(
            windows.loudness.amax(0) > 0, self.head.best(scores), len(scores)
        )


def to_onnx(file: TaskFile, backbones: Backbones) -> bytes:
    found = file.check(backbones)
    manifest = file.manifest
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            _Task(file, found).eval().requires_grad_(False),
            (torch.zeros(3 * manifest.front_end.window),),
            input_names=["samples"],
            output_names=["scores", "best_label"],
            dynamic_shapes=({0: "length"},),
            opset_version=_OPSET,
            optimize=False,  # its rewrites double the time, and a runtime makes its own
            verbose=False,
        )
    assert program
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    _name_the_label(model.graph, manifest.label_names)
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    rate = manifest.front_end.sample_rate
    model.doc_string = f"The task {manifest.task}. Give it one channel at {rate} Hz, within ±1."
    labels = json.dumps(manifest.label_names)
    helper.set_model_props(
        model, {"sample_rate": str(rate), "labels": labels, "auricle": manifest.model_dump_json()}
    )
    return model.SerializeToString()


def _name_the_label(graph: onnx.GraphProto, names: list[str]) -> None:
    """PyTorch has no strings."""
    graph.initializer.append(numpy_helper.from_array(np.array([*names, ""], object), "labels"))
    graph.node.append(helper.make_node("Gather", ["labels", graph.output.pop().name], ["label"]))
    graph.output.append(helper.make_tensor_value_info("label", TensorProto.STRING, []))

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

from auricle.model.adapter import initial_adapter, unstack
from auricle.model.checkpoint import Checkpoint
from auricle.model.sls.network import SlsNet
from auricle.model.vit import Vit
from auricle.onnx.head import Scores
from auricle.onnx.spectrogram import Spectrogram
from auricle.onnx.windows import cut
from auricle.task.file import TaskFile

_OPSET = 20


class _Task(nn.Module):
    def __init__(self, file: TaskFile, checkpoint: Checkpoint | None) -> None:
        super().__init__()
        self._manifest = manifest = file.manifest
        self.spectrogram, self.scores = Spectrogram(manifest.front_end), Scores(file)
        if manifest.profile:
            assert checkpoint
            self.backbone = Vit.load(checkpoint.folder)
            del self.backbone.blocks[manifest.profile.depth :]
            none = initial_adapter(manifest.profile.depth, checkpoint.width)
            stacks = [torch.tensor(stack).float() for stack in file.adapter or ()]
            self._adapter = unstack(stacks or none)
        else:
            self.sls = SlsNet(in_chans=1, num_classes=0)
            self.sls.load_state_dict({name: torch.tensor(t) for name, t in file.sls.items()})

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, and the best label's index, which for silence is one past the last."""
        windows, profile = cut(samples, self._manifest.front_end.window), self._manifest.profile
        x = self.spectrogram(windows)
        features = self.backbone(x, profile, self._adapter) if profile else self.sls(x[:, None])
        scores = self.scores(features, windows.loudness)
        return scores, torch.where(windows.loudness.amax(0) > 0, scores.argmax(0), len(scores))


def to_onnx(file: TaskFile, checkpoint: Checkpoint | None) -> bytes:
    """A standalone task needs no checkpoint."""
    file.check(checkpoint)
    manifest = file.manifest
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            _Task(file, checkpoint).eval().requires_grad_(False),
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

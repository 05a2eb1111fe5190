"""The fastest AST peer found: Hugging Face's model, quantised to int8 by NNCF, run by OpenVINO."""

import os
from pathlib import Path

import numpy as np

from auricle.engine.openvino.runtime import core, ov
from benchmarks.harness.timing import Call


def peer(cache: Path, frames: int, stride: int, blocks: int, width: int) -> Call:
    """One model call, on a spectrogram that is already made. Random weights time the same."""
    path = cache / f"peer-{frames}-{stride}-{blocks}-{width}.xml"
    if not path.exists():
        _build(path, frames, stride, blocks, width)
    compiled = core.compile_model(path, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    request = compiled.create_infer_request()
    request.get_input_tensor().data[:] = _spectrograms(frames, 1)[0]
    return request.infer


def _spectrograms(frames: int, count: int) -> list[np.ndarray]:
    return list(np.random.default_rng(0).normal(0, 0.5, (count, 1, frames, 128)).astype(np.float32))


def _build(path: Path, frames: int, stride: int, blocks: int, width: int) -> None:
    os.environ["NNCF_CI"] = "1"  # turns its telemetry off
    import nncf
    import torch
    from transformers import ASTConfig, ASTForAudioClassification

    config = ASTConfig(
        max_length=frames,
        frequency_stride=stride,
        time_stride=stride,
        num_hidden_layers=blocks,
        hidden_size=width,
        intermediate_size=4 * width,
        num_labels=50,
    )
    samples = _spectrograms(frames, 2)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx = path.with_suffix(".onnx")
    model = ASTForAudioClassification(config).eval()
    torch.onnx.export(
        model, (torch.from_numpy(samples[0]),), onnx, external_data=False, verbose=False
    )
    quantised = nncf.quantize(
        core.read_model(onnx),
        nncf.Dataset(samples),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(samples),
    )
    ov.save_model(quantised, path)
    onnx.unlink()

"""A task as one of the protocol's models: its inputs and outputs, and what they mean."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auricle.api.inputs.arrays import SOURCE_RATES, as_wav
from auricle.api.replies import Classification
from auricle.errors import BadRequest, TooLarge
from auricle_server.kserve.tensors import InferRequest, Tensor

MAX_BATCH = 64

_INPUTS = {"audio": "BYTES", "samples": "FP32", "sample_rate": "INT32"}
_OUTPUTS = {
    "label": "BYTES",
    "score": "FP32",
    "status": "BYTES",
    "warnings": "BYTES",
    "scores": "FP32",
    "labels": "BYTES",
}


def metadata(labels: int) -> dict[str, Any]:
    def rows(tensors: dict[str, str]) -> list[dict[str, Any]]:
        sized = _sized(tensors, labels)
        return [{"name": name, "datatype": kind, "shape": [-1, size]} for name, kind, size in sized]

    return {"platform": "auricle", "inputs": rows(_INPUTS), "outputs": rows(_OUTPUTS)}


def config(labels: int) -> dict[str, Any]:
    """The same in Triton's terms, from which its load tool learns that inputs are optional."""

    def rows(tensors: dict[str, str]) -> Iterator[dict[str, Any]]:
        for name, kind, size in _sized(tensors, labels):
            kind = kind.replace("BYTES", "STRING")
            yield {"name": name, "data_type": f"TYPE_{kind}", "dims": [size]}

    inputs = [row | {"optional": True} for row in rows(_INPUTS)]
    return {"max_batch_size": MAX_BATCH, "input": inputs, "output": list(rows(_OUTPUTS))}


def _sized(tensors: dict[str, str], labels: int) -> list[tuple[str, str, int]]:
    sizes = {"samples": -1, "scores": labels, "labels": labels}
    return [(name, kind, sizes.get(name, 1)) for name, kind in tensors.items()]


def clips(tensors: Sequence[Tensor]) -> Iterator[bytes]:
    """Each clip as a file. Samples become a WAV, and so meet the same checks and resampler."""
    if sorted(tensor.name for tensor in tensors) not in (["audio"], ["sample_rate", "samples"]):
        raise BadRequest(
            "Send either the input `audio`, with files, or `samples` and `sample_rate`. The "
            f"request has {[tensor.name[:80] for tensor in tensors]}."
        )
    for tensor in tensors:
        if tensor.datatype != _INPUTS[tensor.name]:
            raise tensor.refusal(f"must have the datatype {_INPUTS[tensor.name]}")
        if tensor.name != "samples" and tensor.shape[1:] not in ([], [1]):
            raise tensor.refusal("must have the shape [clips] or [clips, 1]")
        if tensor.shape[0] > MAX_BATCH and (tensor.name != "samples" or len(tensor.shape) == 2):
            raise TooLarge(
                f"The shape {tensor.shape} of {tensor.name!r} makes a batch of over {MAX_BATCH} "
                "clips. Send it in parts."
            )
    inputs = {tensor.name: tensor for tensor in tensors}
    if "audio" in inputs:
        return map(bytes, inputs["audio"].files())
    samples, rates = np.atleast_2d(inputs["samples"].numbers()), inputs["sample_rate"].numbers()
    if rates.size not in (1, len(samples)):
        raise inputs["sample_rate"].refusal("must hold one rate, or one for each clip")
    if not SOURCE_RATES[0] <= rates.min() <= rates.max() <= SOURCE_RATES[-1]:
        raise inputs["sample_rate"].refusal(f"must be {SOURCE_RATES[0]} to {SOURCE_RATES[-1]} Hz")
    return map(as_wav, samples, np.resize(rates, len(samples)).tolist(), strict=True)


def wanted(request: InferRequest) -> dict[str, bool]:
    """The outputs to give, and whether each is binary."""
    usual = request.parameters.binary_data_output
    asked = {output.name: output.parameters.binary_data for output in request.outputs}
    if unknown := sorted(asked.keys() - _OUTPUTS.keys()):
        raise BadRequest(f"There is no output {unknown[0][:80]!r}. Ask for any of {[*_OUTPUTS]}.")
    asked = asked or dict.fromkeys(_OUTPUTS)
    return {name: usual if binary is None else binary for name, binary in asked.items()}


def outputs(labels: Sequence[str], replies: Sequence[Classification]) -> dict[str, NDArray[Any]]:
    """Each is [clips, 1] or [clips, labels]. A tensor has no null, so silence is "" and zeros."""
    scores = [{p.label: p.score for p in reply.predictions} for reply in replies]
    return {
        "label": np.array([[reply.label or ""] for reply in replies], object),
        "score": np.array([[reply.score or 0.0] for reply in replies]),
        "status": np.array([[reply.status] for reply in replies], object),
        "warnings": np.array([[" ".join(reply.warnings)] for reply in replies], object),
        "scores": np.array([[row.get(label, 0.0) for label in labels] for row in scores]),
        "labels": np.array([labels] * len(replies), object),
    }

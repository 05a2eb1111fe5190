"""The model call alone, and one step of attention."""

from collections.abc import Callable
from functools import partial
from statistics import median

import torch
import torch.nn.functional as F

from auricle.backbones.find import Backbones, find_backbone
from auricle.engine.engine import Engine
from auricle.engine.openvino.runtime import core, ov
from auricle.engine.runner import Row
from auricle.model.attention import Attend, factorized_attention, fta_mask, plain_attention
from auricle.model.profile import Grid
from auricle.model.sls.attention import sls_attention
from auricle_training.learn.network.encoders import AdapterEncoder
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import (
    shipped,
)
from tests.makers import random_task


def model(bench: Bench) -> Rows:
    """Our model call, adapter included, against the peer's at the same stride and depth."""
    engine = Engine(Backbones(bench.backbone), "cpu")
    cases = [
        ("fast", 5, shipped("esc50"), (256, 16, 6)),
        ("paper", 5, bench.paper_task(5), (501, 10, 12)),
        ("paper", 10, bench.paper_task(10), (1001, 10, 12)),
    ]
    for profile, seconds, file, shape in cases:
        spectrogram = file.manifest.front_end.spectrogram(bench.sounds(seconds, 1)[0])
        row = Row(spectrogram, engine.load(file).branches[0].weights)
        call = partial(engine.run, file.manifest.graph, [row])
        times = bench.in_turns({"ours": call, "peer": bench.peer(*shape)}, 20)
        ours, theirs = median(times["ours"]), median(times["peer"])
        yield {
            "profile": profile,
            "clip s": seconds,
            "ms": ours,
            "peer ms": theirs,
            "x faster": theirs / ours,
        }


def engines(bench: Bench) -> Rows:
    """The model call of `esc50` by each way of running it, and of its profile on ViT-S."""
    file, small = shipped("esc50"), find_backbone("vit_small_patch16_224.augreg_in21k")
    graph, front_end = file.manifest.graph, file.manifest.front_end
    spectrogram = front_end.spectrogram(bench.sounds(5, 1)[0])
    network = AdapterEncoder(bench.backbone, graph, "cpu", file.learned[0])
    calls = {"PyTorch, as in training": partial(network.features, spectrogram[None])}
    for name, backbone, precision, task in [
        ("OpenVINO, fp32", bench.backbone, "fp32", file),
        ("ViT-S, as served", small, "auto", random_task(small, front_end=front_end)),
        ("as served", bench.backbone, "auto", file),
    ]:
        engine = Engine(Backbones(backbone), "cpu", precision)
        row = Row(spectrogram, engine.load(task).branches[0].weights)
        calls[name] = partial(engine.run, graph, [row])
    rows = engine.device.max_batch
    calls[together := "as served, a row on each thread"] = partial(engine.run, graph, [row] * rows)
    for name, times in bench.in_turns(calls, 6).items():
        yield {"engine": name, "ms a row": median(times) / (rows if name == together else 1)}


def attention(bench: Bench) -> Rows:
    """One step with 12 heads of 64, compiled by OpenVINO in the CPU's best float type."""
    grids = [Grid(8, 16), *(Grid(12, columns) for columns in (9, 19, 29, 49, 100))]
    for grid, threads in [*((grid, 0) for grid in grids), (grids[-1], 1)]:
        mask = fta_mask(grid, torch.device("cpu"))
        steps = {
            "fused global ms": F.scaled_dot_product_attention,
            "plain global ms": plain_attention,
            "masked FTA ms": partial(F.scaled_dot_product_attention, attn_mask=mask),
            "factorized ms": partial(factorized_attention, grid=grid),
            "SLS ms": partial(sls_attention, grid=grid),
        }
        calls = {name: _compile(step, grid, threads) for name, step in steps.items()}
        times = bench.in_turns(calls, 10, 100)
        ms = {name: median(each) for name, each in times.items()}
        best = min(ms["fused global ms"], ms["plain global ms"])
        yield {
            "grid": "{} x {}".format(*grid.shape),
            "threads": threads or "all",
            **ms,
            "x global": best / ms["factorized ms"],
            "SLS, x global": best / ms["SLS ms"],
        }


def _compile(attend: Attend, grid: Grid, threads: int) -> Callable[[], object]:
    class Step(torch.nn.Module):
        def forward(self, q, k, v):
            return attend(q, k, v)

    inputs = tuple(torch.randn(1, 12, grid.tokens, 64) for _ in range(3))
    graph = ov.convert_model(
        torch.export.export(Step(), inputs), input=[list(x.shape) for x in inputs]
    )
    # As inside the backbone, where nothing is converted to or from float32 around the step.
    kind = core.get_property("CPU", "INFERENCE_PRECISION_HINT")
    steps = ov.preprocess.PrePostProcessor(graph)
    for port in *map(steps.input, range(3)), steps.output():
        port.tensor().set_element_type(kind)
    compiled = core.compile_model(steps.build(), "CPU", {"INFERENCE_NUM_THREADS": threads})
    request = compiled.create_infer_request()
    for tensor, values in zip(request.input_tensors, inputs, strict=True):
        tensor.data.view("uint8")[:] = (values.bfloat16() if kind == ov.Type.bf16 else values).view(
            torch.uint8
        )
    return partial(request.infer, share_outputs=True)

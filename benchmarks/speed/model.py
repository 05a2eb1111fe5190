"""The model call alone, and one step of attention."""

from functools import partial
from statistics import median

import torch
import torch.nn.functional as F
from torch import Tensor

from auricle.backbones.transformer import profile_of
from auricle.engine.engine import Engine
from auricle.engine.openvino.runtime import core, ov
from auricle.model.attention import Attend, factorized_attention, fta_mask, plain_attention
from auricle.model.profile import Grid, Purpose
from auricle.model.sls.attention import sls_attention
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import (
    arithmetic,
    describe,
    in_pytorch,
    model_call,
    shipped,
    spectrograms,
)
from benchmarks.harness.timing import Call


def model(bench: Bench) -> Rows:
    """Our model call, adapter included, against the peer's.

    A shipped task meets the whole peer. ViT-B meets it at its own frames, stride and depth.
    """
    cases = [
        (task, seconds, shipped(task), (100 * seconds + 1, 10, 12))
        for task, seconds in (("keywords", 1), ("esc50", 5))
    ]
    profiles: list[tuple[Purpose, int]] = [("fast", 5), ("paper", 5), ("paper", 10)]
    for name, seconds in profiles:
        file = bench.vit_b_task(name, seconds)
        profile = profile_of(graph := file.manifest.branches[0].graph)
        shape = graph.frames, profile.stride[0], profile.depth
        cases.append((f"untrained, {name}", seconds, file, shape))
    for task, seconds, file, shape in cases:
        call = model_call(bench.engine, file, bench.sounds(seconds, 1)[0])
        times = bench.in_turns({"ours": call, "peer": bench.peer(*shape)}, 20)
        ours, theirs = median(times["ours"]), median(times["peer"])
        yield {
            "task": task,
            "model": describe(file),
            "served in": arithmetic(bench.engine, file),
            "clip s": seconds,
            "ms": ours,
            "peer ms": theirs,
            "x faster": theirs / ours,
        }


def engines(bench: Bench) -> Rows:
    """The model call of `esc50`, with all of its branches, by each way of running it."""
    file, (sound,), engine = shipped("esc50"), bench.sounds(5, 1), bench.engine
    rows, served = engine.device.max_batch, f"as served, in {arithmetic(engine, file)}"
    calls: dict[str, Call] = {
        "PyTorch, fp32": partial(in_pytorch(file), spectrograms(file, sound)),
        "OpenVINO, fp32": model_call(Engine(engine.backbones, "cpu", "fp32"), file, sound),
        served: model_call(engine, file, sound),
        (together := f"{served}, a row on each thread"): model_call(engine, file, sound, rows),
    }
    for name, times in bench.in_turns(calls, 6).items():
        yield {"engine": name, "ms a row": median(times) / (rows if name == together else 1)}


def attention(bench: Bench) -> Rows:
    """One step with 12 heads of 64, compiled by OpenVINO in the CPU's best float type."""
    grids = [Grid(8, 16), *(Grid(12, columns) for columns in (9, 19, 29, 49, 100))]
    cases = [*((grid, 0) for grid in grids), (grids[-1], 1)]
    for grid, threads in cases[: bench.size(None, 1)]:
        mask = fta_mask(grid, torch.device("cpu"))
        steps: dict[str, Attend] = {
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


def _compile(attend: Attend, grid: Grid, threads: int) -> Call:
    class Step(torch.nn.Module):
        def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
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

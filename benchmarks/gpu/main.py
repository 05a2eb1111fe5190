"""Checks the CUDA runner against the CPU, and times it beside compiled transformers."""

import argparse
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from operator import call
from pathlib import Path
from typing import Any

import torch
import transformers

from auricle.backbones.transformer import Transformer
from auricle.engine.devices import choose_device
from auricle.errors import BadSetting
from benchmarks.gpu import speed
from benchmarks.gpu.checks import checks
from benchmarks.gpu.peer import Peer
from benchmarks.gpu.subjects import Shape, Subjects
from benchmarks.table import print_table

Rows = list[dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("section", choices=["gpu"])
    parser.add_argument("--tiny", action="store_true", help="small backbones, on any device")
    tiny, begun = parser.parse_args().tiny, time.perf_counter()
    try:
        device = choose_device("auto" if tiny else "cuda")
    except BadSetting:
        parser.error("PyTorch finds no GPU that it can use. With --tiny, this runs on the CPU.")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rows = _run(Subjects(Path(folder), device, tiny=tiny), stack)
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    versions = f"torch {torch.__version__} and transformers {transformers.__version__}"
    print(f"\nOn {name}, with {versions}. It took {time.perf_counter() - begun:.0f} s.")
    if failed := sum(not row.get("ok", True) for row in rows):
        raise SystemExit(f"{failed} failed.")


def _run(subjects: Subjects, stack: ExitStack) -> Rows:
    precision = subjects.engine.precision
    shapes = speed.SHAPES[1:2] if subjects.tiny else speed.SHAPES
    peers = {x: stack.enter_context(_peer(subjects, x, precision)) for x in shapes}

    checked = []
    for name, subject, check in checks(subjects):
        checked += [{"check": name, "on": subject} | x for x in _tried(map(call, [check]))]
    _show("Against the CPU, in float32", checked)

    for peer in peers.values():  # nothing is timed beside a compiler
        for future in peer.compiling:
            future.exception()
    timings = [_tried(speed.beside_peer(subjects, *each)) for each in peers.items()]
    _show(f"One pass in {precision}", passes := [row for rows in timings for row in rows])
    _show("A warm task's requests", captures := _tried(speed.captures(subjects)))
    return checked + passes + captures


def _peer(subjects: Subjects, shape: Shape, precision: str) -> Peer:
    backbone, graph = subjects.backbones[shape.backbone], subjects.task(shape, 0).manifest.graph
    assert isinstance(backbone, Transformer)
    return Peer(backbone, graph, subjects.device, precision, speed.SIZES)


def _tried(rows: Iterator[dict[str, Any]]) -> Rows:
    """A borrowed machine's time is short, so one failure does not end the run."""
    try:
        return list(rows)
    except Exception as error:
        traceback.print_exc()
        return [{"ok": False, "note": repr(error)[:100]}]


def _show(title: str, rows: Rows) -> None:
    print(f"\n## {title}\n")
    print_table(rows)
    print(flush=True)

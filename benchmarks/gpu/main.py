"""Checks the CUDA runner against the CPU, and times it beside compiled transformers."""

import argparse
import faulthandler
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from auricle.backbones.transformer import Transformer
from auricle.engine.devices import choose_device
from auricle.errors import BadSetting
from benchmarks.gpu import speed
from benchmarks.gpu.checks import checks
from benchmarks.gpu.isolated import Isolated
from benchmarks.gpu.peer import Peer
from benchmarks.gpu.subjects import Shape, Subjects
from benchmarks.table import print_table

Rows = list[dict[str, Any]]

_OVERDUE_S = 8 * 60  # then it prints where each thread is
_BEGUN = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("section", choices=["gpu"])
    parser.add_argument("--tiny", action="store_true", help="small backbones, on any device")
    tiny = parser.parse_args().tiny
    try:
        device = choose_device("auto" if tiny else "cuda")
    except BadSetting as error:
        parser.error(f"{str(error).partition('. ')[0]}. With --tiny, this runs on the CPU.")
    faulthandler.enable()
    faulthandler.dump_traceback_later(_OVERDUE_S)
    name = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    versions = f"torch {torch.__version__} and transformers {transformers.__version__}"
    print(f"On {name}, with {versions}.", flush=True)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rows = _run(Subjects(Path(folder), device, tiny=tiny), stack)
    print(f"It took {time.perf_counter() - _BEGUN:.0f} s.")
    if failed := sum(not row.get("ok", True) for row in rows):
        raise SystemExit(f"{failed} failed.")


def _run(subjects: Subjects, stack: ExitStack) -> Rows:
    precision, device, tiny = subjects.engine.precision, subjects.device, subjects.tiny
    shapes = speed.SHAPES[1:2] if tiny else speed.SHAPES
    peers = {x: stack.enter_context(_peer(subjects, x, precision)) for x in shapes}

    checked = []
    twin = partial(Subjects, subjects.folder / "checks", device, tiny=tiny)
    with closing(Isolated(twin)) as process:
        for name, subject, check in checks(device, tiny=tiny):
            checked += _tried(map(process.run, [check]), check=name, on=subject)
    _show(f"Against the CPU in float32, where auto is {precision}", checked)

    for peer in peers.values():  # nothing is timed beside a compiler
        wait(peer.compiling)
    passes = [row for x in peers.items() for row in _tried(speed.beside_peer(subjects, *x))]
    _show(f"One pass in {precision}", passes)
    _show("A warm task's requests", captures := _tried(speed.captures(subjects)))
    return checked + passes + captures


def _peer(subjects: Subjects, shape: Shape, precision: str) -> Peer:
    backbone, graph = subjects.backbones[shape.backbone], subjects.task(shape, 0).manifest.graph
    assert isinstance(backbone, Transformer)
    return Peer(backbone, graph, subjects.device, precision, speed.SIZES)


def _tried(source: Iterator[dict[str, Any]], **names: str) -> Rows:
    """A borrowed machine's time is short, so a failure ends nothing, and each row shows at once."""
    rows: Rows = []

    def add(row: dict[str, Any]) -> None:
        rows.append(names | row)
        print(f"{time.perf_counter() - _BEGUN:4.0f} s", rows[-1], file=sys.stderr, flush=True)

    try:
        for row in source:
            add(row)
    except Exception as error:
        traceback.print_exc()
        add({"ok": False, "note": repr(error)[:100]})
    return rows


def _show(title: str, rows: Rows) -> None:
    print(f"\n## {title}\n")
    print_table(rows)
    print(flush=True)

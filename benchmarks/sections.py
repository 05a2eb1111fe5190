"""Runs the benchmarks, prints their tables and writes them as JSON. Keep the machine quiet."""

import argparse
import inspect
import shlex
import time
from pathlib import Path

from benchmarks import report
from benchmarks.faults import caches, memory
from benchmarks.harness.bench import RESULTS, Bench, Section
from benchmarks.quality import accuracy, events, exported, int8, probes
from benchmarks.quality.planted import sections as planted
from benchmarks.speed import crowds, fleet, latency, model, monitoring, scale, standalone, training
from benchmarks.workbench import finding, indexing, teaching
from tests.servers import COMMAND

SPEED: list[Section] = [
    latency.requests,
    latency.forms,
    latency.interfaces,
    latency.command,
    model.model,
    model.engines,
    model.attention,
    standalone.standalone,
    scale.load,
    scale.start,
    scale.long,
    scale.folder,
    crowds.beside,
    monitoring.observing,
    monitoring.scrape,
    memory.memory,
    indexing.indexing,
]
NEED_DATA: list[Section] = [
    accuracy.accuracy,
    events.words,
    events.taught,
    events.sounds,
    planted.calls,
    planted.tuning,
    planted.drone,
    exported.exported,
    probes.fewshot,
    probes.probes,
    int8.int8,
    scale.heads,
    crowds.streams,
    training.training,
    training.recipes,
    caches.caches,
    finding.search,
    teaching.review,
]
NEED_SERVICES: list[Section] = [fleet.s3, fleet.ray]  # run only when named, or with --tiny
ALL = {section.__name__: section for section in SPEED + NEED_DATA + NEED_SERVICES}
_GPU = "`python -m benchmarks gpu` checks and times a GPU. It runs alone."


def main() -> None:
    arguments = _arguments()
    command, names = shlex.split(arguments.command), arguments.sections
    # A real section starts afresh, so that its figures do not depend on those before it.
    for together in [names] if arguments.tiny else [[name] for name in names]:
        with Bench(arguments.data, command, tiny=arguments.tiny) as bench:
            for name in together:
                _run(bench, name)


def _run(bench: Bench, name: str) -> None:
    print(f"\n## {name}\n\n{inspect.getdoc(ALL[name])}\n", flush=True)
    begun = time.perf_counter()
    if not (rows := bench.run(ALL[name])):
        raise SystemExit(f"{name} gave no rows.")
    report.show(rows)
    print(f"The section took {time.perf_counter() - begun:.0f} s.", flush=True)
    if bench.tiny:
        print("Its figures mean nothing at this size, and are not saved.")
    else:
        report.save(RESULTS / "latest.json", name, rows, bench.command)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=_GPU)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(ALL)}; default: all")
    audio = parser.add_mutually_exclusive_group()
    audio.add_argument("--data", type=Path, help="real audio: see docs/performance.md")
    audio.add_argument("--tiny", action="store_true", help="only check that each section runs")
    parser.add_argument(
        "--command",
        default=shlex.quote(COMMAND),
        help="what runs `auricle train` and `auricle eval`, to measure another release",
    )
    arguments = parser.parse_args()
    usual = SPEED + (NEED_DATA if arguments.data or arguments.tiny else [])
    possible = [section.__name__ for section in usual + NEED_SERVICES]
    if wrong := set(arguments.sections) - set(possible):
        parser.error(f"{', '.join(wrong)}: no such section, or it needs --data")
    if not arguments.sections:
        arguments.sections = possible if arguments.tiny else [x.__name__ for x in usual]
    return arguments

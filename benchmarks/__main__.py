"""Runs the benchmarks, prints their tables and writes them as JSON. Keep the machine quiet."""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import accuracy, events, fleet, latency, model, monitoring, scale, sls, training
from benchmarks.harness import RESULTS, Bench

SPEED = [latency.requests, latency.forms, latency.interfaces, latency.command]
SPEED += [
    model.model,
    model.engines,
    model.attention,
    sls.standalone,
    scale.load,
    scale.start,
    scale.long,
    scale.folder,
]
SPEED += [monitoring.observing, monitoring.scrape, training.training]
NEED_DATA = [
    accuracy.accuracy,
    sls.exported,
    events.planted,
    events.spotting,
    training.probes,
    training.recipes,
]
NEED_SERVICES = [fleet.s3, fleet.ray]  # run only when named
ALL = {section.__name__: section for section in SPEED + NEED_DATA + NEED_SERVICES}


def show(rows: list[dict]) -> None:
    columns = list({name: None for row in rows for name in row})
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for row in rows:
        cells = (row.get(name) for name in columns)
        texts = (f"{x:.4g}" if isinstance(x, float) else "" if x is None else str(x) for x in cells)
        print(f"| {' | '.join(texts)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(ALL)}; default: all")
    parser.add_argument("--data", type=Path, help="real audio: see docs/performance.md")
    arguments = parser.parse_args()
    possible = [section.__name__ for section in SPEED + (NEED_DATA if arguments.data else [])]
    services = {section.__name__ for section in NEED_SERVICES}
    if wrong := set(arguments.sections) - set(possible) - services:
        parser.error(f"{', '.join(wrong)}: no such section, or it needs --data")
    results = {"machine": {"platform": platform.platform(), "cores": os.cpu_count()}}
    RESULTS.mkdir(exist_ok=True)
    for name in arguments.sections or possible:
        print(f"\n## {name}\n\n{ALL[name].__doc__}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = list(ALL[name](Bench(Path(scratch), arguments.data)))
        show(results[name])
        (RESULTS / "latest.json").write_text(json.dumps(results, indent=1))


main()

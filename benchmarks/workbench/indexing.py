"""How fast recordings are indexed, and how fast a large index answers."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from auricle.audio.floor import HOPS
from auricle_workbench.index import Index
from auricle_workbench.index.placing import PART
from auricle_workbench.index.store import Finished, Store
from auricle_workbench.index.update import stamp
from auricle_workbench.learn import Learner
from auricle_workbench.search import search
from auricle_workbench.spans import Decision, Span
from benchmarks.harness.audio import RATE, encode, faint_noise
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.timing import timed
from benchmarks.workbench.words import write

_FILE_S = PART // HOPS


def indexing(bench: Bench) -> Rows:
    """Files of a minute, as a field recorder writes them: 48 kHz WAVs with no digital silence.

    The large index has the rows of those files again and again, each copy in its own place on
    disk. The command's times include starting Python and loading the model.
    """
    scratch, random = bench.scratch, np.random.default_rng(0)
    (recordings := scratch / "recordings").mkdir()
    minutes, each = bench.size(30, 1), _FILE_S // 5
    sounds = bench.sounds(5, minutes * each)
    for number in range(minutes):
        audio = faint_noise(_FILE_S, 1, -40, random)
        audio += np.concatenate(sounds[number::minutes]) / 2
        (recordings / f"{number}.wav").write_bytes(encode(audio, "wav", "pcm_s16le", 48_000))
    clip = write(scratch / "clip.wav", sounds[0][: RATE // 2])
    index = scratch / "index"
    _run(bench, clip, [clip], index)  # the first use on a machine compiles the model

    seconds, peak_mb = _run(bench, clip, [recordings], index)
    again_s, _ = _run(bench, clip, [recordings], index)
    yield {
        "step": "the command, with no index",
        "hours": minutes / 60,
        "s": seconds,
        "times real time": minutes * _FILE_S / seconds,
        "peak MB": peak_mb,
    }
    yield {
        "step": "the same, less the time of running it again",
        "hours": minutes / 60,
        "s": seconds - again_s,
        "times real time": minutes * _FILE_S / (seconds - again_s),
    }

    hours = bench.size(100, 0.1)
    small = Index.open(sorted(recordings.iterdir()), index)
    files = _enlarge(small, index, scratch / "many", round(hours * 3600 / _FILE_S))
    runs = [_run(bench, clip, [scratch / "many"], index) for _ in range(bench.size(3, 1))]
    yield {
        "step": "the command, with an index",
        "hours": hours,
        "s": median(seconds for seconds, _ in runs),
        "peak MB": max(peak_mb for _, peak_mb in runs),
        "index MB": sum(x.stat().st_size for x in index.glob("*/*")) / 1e6,
    }

    large, example = Index.open(files, index), Span(clip, 0, np.inf)
    hits = search(large, example, 60)
    times = [timed(lambda: search(large, example, 10)) for _ in range(bench.size(5, 1))]
    yield {"step": "a query, in a running program", "hours": hours, "s": median(times) / 1000}

    said = [Decision(x.span, "sound", None if i % 2 else "sound") for i, x in enumerate(hits)]
    learner, decisions = Learner(large), said[: bench.size(60, 8)]
    learner.offer(decisions[:-3], "sound", 8)
    times = [
        timed(partial(learner.offer, decisions[: len(decisions) - later], "sound", 8))
        for later in (2, 1, 0)
    ]
    yield {"step": "a decision, to the next hits", "hours": hours, "s": median(times) / 1000}


def _run(bench: Bench, clip: Path, recordings: Sequence[Path], index: Path) -> tuple[float, float]:
    """The command's seconds, and its peak of resident memory in MB."""
    line = [*bench.command, "search", clip, *recordings, "--index", index]
    start, peak_kb = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, line)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{line} failed.")
    return time.perf_counter() - start, peak_kb / 1024


def _enlarge(small: Index, index: Path, folder: Path, count: int) -> list[Path]:
    """Links to its files, which the store takes for as many different recordings."""
    folder.mkdir()
    links = [folder / f"{number}.wav" for number in range(count)]
    with closing(Store(index / small.embedder.key, small.embedder.width)) as store:
        for number, link in enumerate(links):
            file, digest = small.files[number % len(small.files)], os.fsencode(link)
            link.symlink_to(file.path)
            windows = np.arange(len(small))[small.overlapping(Span(file.path, 0, np.inf))]
            hops = small.places[windows] - small.places[windows[0]]
            store.add_file(link, stamp(link.stat()), digest)
            store.add_part(digest, 0, hops.tolist(), small.vectors(windows))
            store.finish(digest, Finished(file.duration_s, ""))
        store.save()
    return links

"""How well one example finds its like. This needs --data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from auricle_training.progress import Progress
from auricle_workbench import search as searching
from auricle_workbench.index import Index
from auricle_workbench.spans import Span
from benchmarks.harness.audio import RATE, read
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw
from benchmarks.workbench.words import backgrounds, examples, plant

_TOP = 10
_EACH_WORD = 20
_EXAMPLES = 10  # of each word


def search(bench: Bench) -> Rows:
    """The share of the top ten that is right. A word that is found twice counts once.

    20 each of ten words lie 6 to 20 dB over outdoor sound, and every example is by another speaker.
    A bird's example is the loudest second of a recording, and is sought in the other recordings.
    """
    yield from _words(bench)
    yield _birds(bench)


def _words(bench: Bench) -> Rows:
    data, clips = bench.data, bench.data.words("test")
    asking = set(sorted({str(clip.group) for clip in clips})[::3])  # speakers
    words = draw([x for x in clips if x.group not in asking], _EACH_WORD)[0]
    planted = plant(bench.scratch / "words", words, backgrounds(data, data.held_out_outdoors(), 5))
    index, shares = Index.open(planted.files, bench.scratch / "index"), defaultdict(list)
    queries = draw([x for x in clips if x.group in asking], _EXAMPLES)[0]
    for example, word in examples(bench.scratch, queries):
        found = {planted.held(hit.span, word) for hit in searching.search(index, example, _TOP)}
        shares[word].append(len(found - {None}) / _TOP)
    for word, own in sorted(shares.items()):
        yield _row(word, own)
    yield _row("all the words", [x for own in shares.values() for x in own], 1 / len(shares))


def _birds(bench: Bench) -> dict[str, Any]:
    species = {clip.path: clip.labels for clip in bench.data.clips("birds")}
    index = Index.open(list(species), bench.scratch / "index")
    seconds = Counter[tuple[str, ...]]()
    for file in index.files:
        seconds[species[file.path]] += round(file.duration_s)
    shares, chances = [], []
    for file in index.files:
        power = np.square(np.diff(read(file.path)), dtype=np.float64).cumsum()  # less the wind
        start_s = int(np.argmax(np.r_[power[RATE:] - power[:-RATE], 0])) / RATE
        example, own_s = Span(file.path, start_s, start_s + 1), round(file.duration_s)
        hits = searching.search(index.suited_to([example], Progress()), example, _TOP + own_s + 1)
        others = [hit.span.file for hit in hits if hit.span.file != file.path][:_TOP]
        shares.append(sum(species[x] == species[file.path] for x in others) / _TOP)
        chances.append((seconds[species[file.path]] - own_s) / (seconds.total() - own_s))
    return _row("birds, by species", shares, float(np.mean(chances)))


def _row(name: str, shares: Sequence[float], chance: float | None = None) -> dict[str, Any]:
    return {
        "sought": name,
        "examples": len(shares),
        "right in the top ten": float(np.mean(shares)),
        "at least one right": float(np.mean(np.array(shares) > 0)),
        "by chance": chance,
    }

"""What a review makes of one example and a few decisions. This needs --data."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from auricle.api.operating_point import EventRequest
from auricle.task.file import TaskFile
from auricle_training.measure.events.counts import Counts
from auricle_training.measure.events.sweep import Heard, Trial, hops_of, sweep
from auricle_training.measure.events.truth import WHOLE, Annotated
from auricle_training.progress import Progress
from auricle_workbench.index import Index
from auricle_workbench.learn import Estimate, Learner
from auricle_workbench.learn.estimate import THRESHOLDS
from auricle_workbench.spans import Decision, Hit, Span
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw
from benchmarks.workbench.words import Planted, backgrounds, examples, plant

_EACH_WORD = 60  # in the recordings that are reviewed
_BETWEEN_FITS = 4  # decisions

Ask = Callable[[Sequence[Decision], str, int], list[Hit]]
Key = tuple[str, int, str]  # how the moments were chosen, how many, and the word
Curve = dict[float, Counts]  # by threshold


@dataclass
class Script:
    """Answers from the truth."""

    planted: Planted
    waits_s: list[float] = field(default_factory=list)

    def answer(self, hit: Hit, word: str) -> Decision:
        said = word if self.planted.held(hit.span, word) else None
        return Decision(hit.span, word, said, hit.stratum)

    def answers(self, ask: Ask, earlier: Sequence[Decision], count: int) -> list[Decision]:
        decisions, word = list(earlier), earlier[0].asked
        for done in range(0, count, _BETWEEN_FITS):
            start = time.perf_counter()
            hits = ask(decisions, word, min(_BETWEEN_FITS, count - done))
            self.waits_s.append(time.perf_counter() - start)
            decisions += (self.answer(hit, word) for hit in hits)
        return decisions


def review(bench: Bench) -> Rows:
    """For each of ten words: one example, then decisions on 30 minutes that hold it 60 times.

    The task then runs under `/detect` on other recordings, with other speakers and backgrounds.
    Last, a fair sample of 60 answers estimates what it does there at the suggested threshold.
    """
    data, scratch = bench.data, bench.scratch
    speakers = set(sorted({str(clip.group) for clip in data.words("train")})[1::2])
    words = draw([x for x in data.words("train") if x.group in speakers], _EACH_WORD)[0]
    own = backgrounds(data, data.learnt_outdoors(), 3)
    reviewed = plant(scratch / "reviewed", words, own)
    others = plant(
        scratch / "others", data.words("test"), backgrounds(data, data.held_out_outdoors(), 5)
    )
    firsts = examples(scratch, draw(data.words("validation"), 1)[0])
    index = Index.open(reviewed.files, scratch / "index")
    counts = bench.size(((15, 30, 60), (60, 120, 240)), ((2,), (2,)))
    yield from compare(index, reviewed, others, firsts, *counts, answers=bench.size(60, 10))


def compare(
    index: Index,
    reviewed: Planted,
    others: Planted,
    firsts: Iterable[tuple[Span, str]],
    offered: Sequence[int],
    at_random: Sequence[int],
    answers: int,
) -> Rows:
    learner, script, random = Learner(index), Script(reviewed), np.random.default_rng(0)
    tasks: dict[Key, TaskFile] = {}
    estimates: dict[Key, Estimate] = {}
    yeses: dict[Key, int] = {}
    for example, word in firsts:
        first = Decision(example, word, word)
        taught = script.answers(learner.offer, [first], max(offered))
        sampled = Script(reviewed).answers(learner.sample, taught, answers)
        if estimate := learner.estimate(sampled, word):
            estimates["offered", max(offered), word] = estimate
        moments = index.apart(random.permutation(len(index)))
        drawn = [first, *(script.answer(Hit(index.span(x), 0), word) for x in moments)]
        for way, decisions, counts in ("offered", taught, offered), ("random", drawn, at_random):
            for count in counts:
                tasks[way, count, word] = learner.task(decisions[: count + 1], "word", {word: 0.5})
                yeses[way, count, word] = sum(bool(x.label) for x in decisions[1 : count + 1])
    curves = _detect(index, tasks, others)
    for way, count in dict.fromkeys(key[:2] for key in tasks):
        keys = [key for key in tasks if key[:2] == (way, count)]
        each = [_average_precision(curves[key]) for key in keys]
        yield {
            "moments": way,
            "decisions": count,
            "yes": float(np.mean([yeses[key] for key in keys])),
            "average precision": float(np.mean(each)),
            "the worst word's": min(each),
            "words at 0.9": sum(x >= 0.9 for x in each),
            "s to the next hits": float(np.median(script.waits_s)) if way == "offered" else None,
        }
    for figure in "precision", "recall":
        compared = []
        for key, estimate in estimates.items():
            point = estimate.points[THRESHOLDS.index(estimate.suggested)]
            real = curves[key][point.threshold].figures(1).get(figure, 0)
            if said := getattr(point, figure):
                compared.append((said.value, real, said.low <= real <= said.high))
        if compared:
            said, real, inside = np.mean(compared, 0).tolist()
            yield {"moments": figure, "estimated": said, "real": real, "in the interval": inside}


def _detect(index: Index, tasks: Mapping[Key, TaskFile], planted: Planted) -> dict[Key, Curve]:
    """As `auricle eval --events` does. The labels share a file, so that the backbone runs once."""
    names, first = {str(key): key for key in tasks}, next(iter(tasks.values()))
    label, background = first.manifest.labels
    labels = *(label.model_copy(update={"name": name}) for name in names), background
    manifest = first.manifest.model_copy(update={"labels": labels})
    tensors = {
        name: np.array([*(x.tensors[name][0] for x in tasks.values()), first.tensors[name][1]])
        for name in ("head.weight", "head.bias")
    }
    engine = index.embedder.engine
    task = engine.load(TaskFile(manifest, first.tensors | tensors))

    def heard(path: Path) -> Heard:
        truth = {
            name: [(x.start_s, x.end_s) for x, word in planted.words[path] if word == key[2]]
            for name, key in names.items()
        }
        return Annotated(path, truth, [WHOLE]), hops_of(engine, task, path, EventRequest())

    trials = [Trial(task.head, threshold) for threshold in THRESHOLDS]
    tallies = sweep(map(heard, planted.files), trials, Progress())
    return {
        key: {x: tally.counts[name] for x, tally in zip(THRESHOLDS, tallies, strict=True)}
        for name, key in names.items()
    }


def _average_precision(curve: Curve) -> float:
    """Each gain in recall, times the precision at its threshold. Nothing is interpolated."""
    total, found = 0.0, 0
    for _, counts in sorted(curve.items(), reverse=True):
        if counts.found > found:
            total += (counts.found - found) / counts.annotated * counts.found / counts.reported
            found = counts.found
    return total

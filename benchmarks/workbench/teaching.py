"""What a review makes of one example and a few decisions. This needs --data."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from auricle.one_task import Task
from auricle.task.file import TaskFile
from auricle_workbench.index import Index
from auricle_workbench.learn import Estimate, Learner
from auricle_workbench.spans import Decision, Hit, Span
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import draw
from benchmarks.workbench.words import Planted, backgrounds, examples, plant

_EACH_WORD = 60  # in the recordings that are reviewed
_BETWEEN_FITS = 4  # decisions
_LOWEST = 0.02  # the threshold at which events are ranked

Ask = Callable[[Sequence[Decision], str, int], list[Hit]]
Key = tuple[str, int, str]  # how the moments were chosen, how many, and the word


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
    outdoors = sorted((data.root / "drones").glob("BACKGROUND_*"))
    held_out = data.held_out_outdoors()
    speakers = set(sorted({str(clip.group) for clip in data.words("train")})[1::2])
    words = draw([x for x in data.words("train") if x.group in speakers], _EACH_WORD)[0]
    own = backgrounds(data, [path for path in outdoors if path not in held_out], 3)
    reviewed = plant(scratch / "reviewed", words, own)
    others = plant(scratch / "others", data.words("test"), backgrounds(data, held_out, 5))
    firsts = examples(scratch, draw(data.words("validation"), 1)[0])
    index = Index.open(reviewed.files, scratch / "index")
    counts = bench.size(((15, 30, 60), (60, 120, 240, 480)), ((2,), (2,)))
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
    estimates: dict[Key, Estimate | None] = {}
    yeses: dict[Key, int] = {}
    for example, word in firsts:
        first = Decision(example, word, word)
        taught = script.answers(learner.offer, [first], max(offered))
        sampled = Script(reviewed).answers(learner.sample, taught, answers)
        estimates["offered", max(offered), word] = learner.estimate(sampled, word)
        moments = index.apart(random.permutation(len(index)))
        drawn = [first, *(script.answer(Hit(index.span(x), 0), word) for x in moments)]
        for way, decisions, counts in ("offered", taught, offered), ("random", drawn, at_random):
            for count in counts:
                tasks[way, count, word] = learner.task(decisions[: count + 1], "word", {word: 0.5})
                yeses[way, count, word] = sum(bool(x.label) for x in decisions[1 : count + 1])
    events = _detect(tasks, others)
    for way, count in dict.fromkeys(key[:2] for key in tasks):
        keys = [key for key in tasks if key[:2] == (way, count)]
        each = [_average_precision(events[x], len(others.places(x[2]))) for x in keys]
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
        triples = []
        for key, estimate in estimates.items():
            point = estimate and next(
                x for x in estimate.points if x.threshold == estimate.suggested
            )
            if point and (interval := getattr(point, figure)):
                right = [hit for score, hit in events[key] if score >= point.threshold]
                among = len(right) if figure == "precision" else len(others.places(key[2]))
                real = sum(right) / max(among, 1)
                triples.append((interval.value, real, interval.low <= real <= interval.high))
        if triples:
            said, real, inside = np.mean(triples, 0).tolist()
            yield {"moments": figure, "estimated": said, "real": real, "in the interval": inside}


def _detect(tasks: Mapping[Key, TaskFile], planted: Planted) -> dict[Key, list[tuple[float, bool]]]:
    """Each task's events from the surest, and whether each is the first to find a word.

    Their labels are put in one file, so that the backbone runs once for them all.
    """
    keys, first = list(tasks), next(iter(tasks.values()))
    label, background = first.manifest.labels
    labels = [label.model_copy(update={"name": str(number)}) for number in range(len(keys))]
    fields = {"labels": (*labels, background), "evidence": {}}
    tensors = {
        name: np.array([*(x.tensors[name][0] for x in tasks.values()), first.tensors[name][1]])
        for name in ("head.weight", "head.bias")
    }
    manifest = first.manifest.model_validate(dict(first.manifest) | fields)
    task = Task(TaskFile(manifest, first.tensors | tensors).to_bytes())
    found = [
        (x, path) for path in planted.files for x in task.detect(path, threshold=_LOWEST).events
    ]
    missing = {key: planted.places(key[2]) for key in keys}
    events = defaultdict(list)
    for event, path in sorted(found, key=lambda pair: -pair[0].score):
        key, span = keys[int(event.label)], Span(path, event.start_s, event.end_s)
        if word := next(filter(span.overlaps, missing[key]), None):
            missing[key].remove(word)
        events[key].append((event.score, word is not None))
    return events


def _average_precision(events: Sequence[tuple[float, bool]], words: int) -> float:
    """A word that no event finds counts as 0."""
    right = np.array([hit for _, hit in events], np.bool_)
    return float((right.cumsum() / np.arange(1, len(right) + 1))[right].sum() / words)

"""Labels' heads -> a task file, and the score that `/detect` gives a moment with it."""

from collections.abc import Mapping

import numpy as np

from auricle.analysis.votes import LIKELY, Voting
from auricle.api.operating_point import EventRules
from auricle.audio.floor import HOPS
from auricle.audio.windows import sliding
from auricle.engine.engine import LoadedTask
from auricle.engine.ticket import Ticket
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import Evidence, Label, Manifest
from auricle_training.labels import BACKGROUND
from auricle_workbench.index import Index
from auricle_workbench.index.embedder import Embedder
from auricle_workbench.learn.head import Line
from auricle_workbench.learn.windows import Windows
from auricle_workbench.spans import Span

_BEFORE, _AFTER = 12 * HOPS, 4 * HOPS  # hops around a moment, over which its floor is measured


def task_file(embedder: Embedder, task: str, lines: Mapping[Label, Line]) -> TaskFile:
    """Each label has a sigmoid of its own, so it scores as it did when it was measured alone."""
    weights = np.array([line.weight for line in lines.values()], np.float32)
    biases = np.array([line.bias for line in lines.values()], np.float32)
    floors = np.array([line.floor for line in lines.values()], np.float32)
    # The background loses what any label gains over its floor.
    head = {
        "head.centre": np.zeros(weights.shape[1], np.float32),
        "head.scale": np.ones(weights.shape[1], np.float32),
        "head.weight": np.vstack([weights, -weights.sum(0)]),
        "head.bias": np.append(biases, (floors - biases).sum() - floors.mean()),
    }
    labels = *lines, Label(name=BACKGROUND, threshold=0.5, background=True)
    fields = {"task": task, "output": "sigmoid", "labels": labels}
    return TaskFile.of(Manifest.model_validate(dict(embedder.branch) | fields), [{}], head)


def with_evidence(embedder: Embedder, file: TaskFile, evidence: Evidence) -> TaskFile:
    (features,) = embedder.features([self_check.signal(file.manifest.front_end)])
    evidence = evidence.model_copy(update={"self_check": self_check.record(file.head(), features)})
    return TaskFile(file.manifest.model_copy(update={"evidence": evidence}), file.tensors)


def detected_score(index: Index, windows: Windows, line: Line, moment: Span) -> float:
    """The highest threshold at which `/detect` has an event in the middle of the moment.

    It comes from the votes of several windows, so it is often under that of the moment's own.
    """
    embedder, hop = index.embedder, round(moment.start_s / index.hop_s)
    own = min(hop, _BEFORE)
    start_s, end_s = (hop - own) * index.hop_s, (hop + _AFTER) * index.hop_s
    if not len(samples := index.audio(Span(moment.file, start_s, end_s))):
        return 0
    heard = list(sliding([samples], embedder.window, HOPS))
    voters = [x for x in heard[max(own - HOPS + 1, 0) : own + HOPS] if not x.silent]
    head = task_file(embedder, "moment", {Label(name="sought"): line}).head()
    pairs = zip(voters, windows.features(x.samples for x in voters), strict=True)
    scored = {window.start: head.score(features, window.loudness) for window, features in pairs}
    nothing = Scored(np.array([0.0, 1.0]), 0, 1)  # for the windows that only show the floor
    task = LoadedTask((embedder.loaded,), head)
    voting = Voting(embedder.engine, task, Ticket(), EventRules(keep_steady=True))
    hops = [x for window in heard for x in voting.add(window, scored.get(window.start, nothing))]
    hops += voting.finish()
    scores = [float(x.vote.scores[0]) if x.vote else 0 for x in hops[own : own + HOPS]]
    # Its ends may hold a neighbour's sound, unless they are the file's too.
    middle = max(scores[bool(hop) : HOPS - (own < len(heard) - 1)], default=0)
    return max(scores) if middle >= LIKELY else middle  # a likely sound is one event throughout

"""What a review asks of its decisions. They are given to every call, so undoing needs nothing."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy.special import expit

from auricle.api.names import check_task_id
from auricle.errors import BadRequest
from auricle.task.file import TaskFile
from auricle.task.manifest import Evidence, Label
from auricle_training.labels import BACKGROUND
from auricle_training.prepare.examples import Indices, Mask
from auricle_workbench.index import Index
from auricle_workbench.learn.estimate import MIN_ANSWERS, Estimate, draw, estimate, ranks_of
from auricle_workbench.learn.head import ENOUGH_TO_CALIBRATE
from auricle_workbench.learn.task import task_file, with_evidence
from auricle_workbench.learn.taught import Answers, Taught
from auricle_workbench.learn.windows import Windows
from auricle_workbench.spans import Decision, Hit, Span


class Learner:
    """For one thread at a time."""

    def __init__(self, index: Index) -> None:
        self._index, self._windows = index, Windows(index)
        self._taught: dict[str, Taught] = {}

    def warm(self) -> None:
        """Does the work that needs no decision, so that the first hits need not wait for it."""
        _ = self._windows.unlabelled

    def best(
        self, decisions: Sequence[Decision], label: str, count: int, avoided: Sequence[Span] = ()
    ) -> list[Hit]:
        """The undecided moments that are likeliest to hold the label."""
        taught = self._teach(decisions, label)
        return self._hits(taught, self._undecided(taught, decisions, label, avoided), count)

    def offer(
        self, decisions: Sequence[Decision], label: str, count: int, avoided: Sequence[Span] = ()
    ) -> list[Hit]:
        """The undecided moments that would teach most: those that the head is least sure of."""
        taught = self._teach(decisions, label)
        moments = self._undecided(taught, decisions, label, avoided)
        if len(taught.answers.yes) >= ENOUGH_TO_CALIBRATE:  # until then, more examples teach most
            moments = moments[np.argsort(np.abs(taught.logits[moments]))]
        return self._hits(taught, moments, count)

    def sample(
        self, decisions: Sequence[Decision], label: str, count: int, avoided: Sequence[Span] = ()
    ) -> list[Hit]:
        """The next moments of the fair sample. Some may have been taught already."""
        taught, answers = self._teach(decisions, label), _sampled(decisions, label)
        free = self._free([*avoided, *(answer.span for answer in answers)])
        expected = int((taught.logits[taught.moments] > 0).sum())
        drawn = draw(taught.moments, free, expected, list(answers.values()))
        return [self._hit(taught, window, stratum) for window, stratum in islice(drawn, count)]

    def estimate(self, decisions: Sequence[Decision], label: str) -> Estimate | None:
        """What `/detect` will do on audio like these recordings. None on too few answers."""
        sampled = _sampled(decisions, label).items()
        answers = {x: ranks for x, ranks in sampled if self._index.duration_of(x.span.file)}
        if len(answers) < MIN_ANSWERS:
            return None
        taught = self._teach(decisions, label)
        yes = np.array([answer.label == label for answer in answers])
        scores = np.array([taught.detected(answer.span) for answer in answers])
        return estimate(list(answers.values()), yes, scores)

    def task(
        self, decisions: Sequence[Decision], task: str, thresholds: Mapping[str, float]
    ) -> TaskFile:
        """With each label that has a threshold."""
        check_task_id(task)
        if not thresholds or BACKGROUND in thresholds:
            raise BadRequest(f"A task needs a label, and it cannot be {BACKGROUND!r}.")
        if not all(0 < value <= 1 for value in thresholds.values()):
            raise BadRequest("A threshold must be over 0, and at most 1.")
        taught = {name: self._teach(decisions, name) for name in thresholds}
        lines = {Label(name=x, threshold=thresholds[x]): taught[x].fitted.line for x in taught}
        counts = {name: each.learnt[0] for name, each in taught.items()}
        counts[BACKGROUND] = len({x.span for x in decisions if not (x.label or x.stratum)})
        evidence = Evidence(
            clips_per_class=counts,
            split="learnt in a review, without the answers of its fair sample",
            recipe={"method": "review"},
        )
        embedder = self._index.embedder
        return with_evidence(embedder, task_file(embedder, task, lines), evidence)

    def _teach(self, decisions: Sequence[Decision], label: str) -> Taught:
        answers = Answers.of(decisions, label)
        if label not in self._taught or self._taught[label].answers != answers:
            self._taught[label] = Taught(self._index, self._windows, label, answers)
        return self._taught[label]

    def _undecided(
        self, taught: Taught, decisions: Sequence[Decision], label: str, avoided: Sequence[Span]
    ) -> Indices:
        return taught.moments[self._free([*avoided, *settled(decisions, label)])[taught.moments]]

    def _free(self, spans: Iterable[Span]) -> Mask:
        free = np.ones(len(self._index), np.bool_)
        for span in spans:
            free[self._index.overlapping(span)] = False
        return free

    def _hits(self, taught: Taught, windows: Indices, count: int) -> list[Hit]:
        return [self._hit(taught, window) for window in windows[:count].tolist()]

    def _hit(self, taught: Taught, window: int, stratum: str = "") -> Hit:
        return Hit(self._index.span(window), float(expit(taught.logits[window])), stratum)


def settled(decisions: Sequence[Decision], label: str) -> list[Span]:
    """What is not to be taught again. That includes the fair sample, or it would not stay fair."""
    return [x.span for x in decisions if x.label or x.asked in (label, "")]


def _sampled(decisions: Sequence[Decision], label: str) -> dict[Decision, range]:
    """The answers of the label's fair sample, each with its stratum."""
    return {x: ranks for x in decisions if x.asked == label and (ranks := ranks_of(x.stratum))}

"""What the decisions so far make of one label: its head, and a score for every window."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auricle.audio.front_end import Floats
from auricle.errors import BadRequest
from auricle_training.learn.fit import RIDGE_GAIN
from auricle_training.prepare.examples import Indices
from auricle_training.prepare.split import FOLDS
from auricle_workbench.index import Index
from auricle_workbench.learn.head import Fitted, Targets
from auricle_workbench.learn.task import detected_score
from auricle_workbench.learn.windows import Windows
from auricle_workbench.search import similarity
from auricle_workbench.spans import Decision, Span


class Answers(NamedTuple):
    """The spans that teach a label."""

    yes: tuple[Span, ...]
    no: tuple[Span, ...]

    @classmethod
    def of(cls, decisions: Sequence[Decision], label: str) -> Answers:
        """A no to another label says nothing of this one. A yes to another is a no to this."""
        taught = [x for x in decisions if not x.stratum]
        yes = [x.span for x in taught if x.label == label]
        no = [x.span for x in taught if x.label != label and x.asked == label]
        implied = (x.span for x in taught if x.label != label and (x.label or not x.asked))
        no += (span for span in implied if not any(map(span.overlaps, yes)))
        return cls(tuple(dict.fromkeys(yes)), tuple(dict.fromkeys(no)))


class Taught:
    def __init__(self, index: Index, windows: Windows, label: str, answers: Answers) -> None:
        self.answers, self._index, self._windows = answers, index, windows
        yes = {x: rows for x in answers.yes if len(rows := windows.of(x, labelled=True))}
        no = {x: rows for x in answers.no if len(rows := windows.of(x, labelled=False))}
        if not yes:
            raise BadRequest(f"There is no example of {label!r} that holds any sound. Choose one.")
        decided = [*yes, *no]
        others = windows.unlabelled.items()
        unlabelled = {x: row for x, row in others if not any(map(x.overlaps, decided))}
        self.learnt = len(yes), len(no)
        self._folds = {span: number % FOLDS for number, span in enumerate([*decided, *unlabelled])}
        self._rows = np.vstack([*yes.values(), *no.values(), *unlabelled.values()])
        yes_sizes, no_sizes = ([len(rows) for rows in each.values()] for each in (yes, no))
        self._targets = Targets.of(yes_sizes, no_sizes, len(unlabelled))
        self._detected: dict[Span, float] = {}

    @cached_property
    def fitted(self) -> Fitted:
        return Fitted(self._rows, self._targets)

    @cached_property
    def logits(self) -> Floats:
        """For every window, from a head on the index's vectors. It is close to the task's own."""
        if self.learnt == (1, 0):  # nothing to learn from yet, so it ranks as a search does
            examples = self._windows.examples
            sound = examples.sound(next(iter(self._folds)))
            return RIDGE_GAIN * (similarity(self._index, examples, sound) - 0.5)
        line = Fitted(self._index.embedder.vectors(self._rows), self._targets).line
        return self._index.products(line.weight[:, None])[0][:, 0] + np.float32(line.bias)

    @cached_property
    def moments(self) -> Indices:
        """Windows that do not overlap, the likeliest first."""
        return np.fromiter(self._index.apart(np.argsort(-self.logits)), np.intp)

    def detected(self, moment: Span) -> float:
        """Its score under `/detect`, from a head that has not learnt it."""
        if moment not in self._detected:
            fold = next((x for span, x in self._folds.items() if span.overlaps(moment)), None)
            line = self.fitted.line if fold is None else self.fitted.without(fold)
            self._detected[moment] = detected_score(self._index, self._windows, line, moment)
        return self._detected[moment]

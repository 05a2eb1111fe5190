"""Which labels a task takes for which others."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import product

from auricle_training.measure.metrics import Verdict

Pair = tuple[str, str | None]  # a clip's label, and what was heard: None if nothing was


@dataclass(frozen=True)
class Confusion:
    truth: str
    heard: str | None
    mistakes: list[Verdict]  # the most confident first
    clips: int  # all that have the label `truth`
    missed: bool  # nothing was heard, or only background

    @property
    def share(self) -> float:
        return len(self.mistakes) / self.clips


def mistaken(verdict: Verdict, background: Set[str]) -> list[Pair]:
    """A multi-label task can also miss a label, or add one. Background alone is neither."""
    missed = sorted(set(verdict.truth) - verdict.found)
    added = sorted(verdict.found - set(verdict.truth))
    if {*missed, *added} <= background and not (missed and added):
        return []
    if not missed:  # background beside the right labels is not a miss of them
        added = [label for label in added if label not in background]
    instead: Sequence[str | None] = added or [None]
    return list(product(missed or verdict.truth, instead))


def confusions_of(verdicts: Sequence[Verdict], background: Set[str]) -> list[Confusion]:
    """The worst first: those with many clips, that are a large share of their label's."""
    totals = Counter(label for verdict in verdicts for label in verdict.truth)
    by_pair = defaultdict[Pair, list[Verdict]](list)
    for verdict in sorted(verdicts, key=lambda verdict: -verdict.score):
        for pair in mistaken(verdict, background):
            by_pair[pair].append(verdict)
    found = (
        Confusion(truth, heard, own, totals[truth], missed=heard is None or heard in background)
        for (truth, heard), own in by_pair.items()
    )
    return sorted(found, key=lambda confusion: -len(confusion.mistakes) * confusion.share)

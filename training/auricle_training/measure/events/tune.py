"""Chooses each label's threshold for a wanted precision, or rate of false alarms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from auricle.api.operating_point import EventRules
from auricle.task.file import TaskFile
from auricle.task.manifest import Label, Manifest, TaskRules
from auricle_training.measure.events.curves import Curves
from auricle_training.measure.metrics import Z_95

# shown: the whole interval meets the goal. likely: the figure does, and the data are too few.
Support = Literal["shown", "likely", "missed", "unmeasured"]
Point = dict[str, float]  # a threshold, and its figures


@dataclass(frozen=True)
class Goal:
    """One of the two, for each label."""

    min_precision: float | None = None
    max_false_alarms: float | None = None  # an hour

    def slack(self, point: Point, *, worst: bool) -> float:
        """How far the figure, or the worse end of its interval, is on the right side."""
        if self.min_precision is not None:
            return point.get("precision_low" if worst else "precision", -1) - self.min_precision
        assert self.max_false_alarms is not None
        return self.max_false_alarms - point["false_alarms_per_hour" + ("_high" if worst else "")]

    def data_needed(self) -> str:
        """The least that could show it, from the intervals' ends when there is no false alarm."""
        if self.min_precision is not None and self.min_precision < 1:
            count = math.ceil(Z_95**2 * self.min_precision / (1 - self.min_precision))
            return f"It takes {count} events of a label with no false alarm, and more with some."
        if self.max_false_alarms:
            hours = -math.log(0.025) / self.max_false_alarms
            return f"It takes {hours:.2g} hours with no false alarm, and more with some."
        return "No amount of data can show that there will never be a false alarm."


@dataclass(frozen=True)
class Tuned:
    label: str
    point: Point
    verdict: Support


def choose_threshold(label: Label, curves: Curves, goal: Goal) -> Tuned:
    """The one that finds most while its interval meets the goal, or else the safest there is."""
    current = {"threshold": label.threshold} | curves.figures(label.name)
    points = [current, *curves.curve(label.name)]
    if goal.min_precision is not None and not current["annotated"]:
        return Tuned(label.name, current, "unmeasured")

    def merit(point: Point) -> tuple[float, float, float]:
        # With nothing to find, fewer false alarms would only ever raise the threshold.
        false = point["false_alarms"] if point["annotated"] else 0
        return point["found"], -false, -abs(point["threshold"] - label.threshold)

    if shown := [x for x in points if goal.slack(x, worst=True) >= 0]:
        return Tuned(label.name, max(shown, key=merit), "shown")
    likely = [x for x in points if goal.slack(x, worst=False) >= 0]
    safest = max(likely or points, key=lambda x: (goal.slack(x, worst=True), merit(x)))
    return Tuned(label.name, safest, "likely" if likely else "missed")


def tuned_file(file: TaskFile, tuned: Sequence[Tuned], goal: Goal, asked: EventRules) -> TaskFile:
    """No score changes, so the self-check stands."""
    old, chosen = file.manifest, {x.label: x.point["threshold"] for x in tuned}
    labels = tuple(
        x.model_copy(update={"threshold": chosen.get(x.name, x.threshold)}) for x in old.labels
    )
    evidence = old.evidence.model_dump(exclude={"events"})  # those were at other thresholds
    evidence["tuning"] = {
        "goal": {name: value for name, value in vars(goal).items() if value is not None},
        "labels": {x.label: x.point | {"verdict": x.verdict} for x in tuned},
    }
    if labels != old.labels and not file.head().exclusive:
        evidence.pop("int8", None)  # it counted the answers that cross the old thresholds
    fields = dict(old) | {"labels": labels, "evidence": evidence}
    if given := asked.over(EventRules()).model_dump():
        rules = (old.events or TaskRules()).model_dump()
        for own in rules.get("labels", {}).values():
            for name in given:
                own.pop(name, None)
        fields |= {"format": 2, "events": rules | given}
    return TaskFile(Manifest.model_validate(fields), file.tensors)

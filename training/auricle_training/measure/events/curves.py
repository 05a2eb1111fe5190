"""Each label's event figures at its own threshold, and across thresholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from auricle.api.operating_point import EventRequest
from auricle.engine.engine import Engine, LoadedTask
from auricle.errors import BadData
from auricle.task.head import Head
from auricle.task.manifest import Label
from auricle_training.data.clips import Clip
from auricle_training.data.messages import count
from auricle_training.measure.events.sweep import Heard, Tally, Trial, hops_of, sweep
from auricle_training.measure.events.truth import annotated
from auricle_training.progress import Progress

THRESHOLDS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999


@dataclass(frozen=True)
class Curves:
    labels: list[Label]  # those that make events
    own: Tally  # at the task's thresholds
    across: dict[float, Tally]

    def figures(self, label: str) -> dict[str, float]:
        return self.own.counts[label].figures(self.own.hours)

    def curve(self, label: str) -> list[dict[str, float]]:
        return [
            {"threshold": threshold} | tally.counts[label].figures(tally.hours)
            for threshold, tally in self.across.items()
        ]

    def overall(self) -> dict[str, float]:
        sizes = {"hours": self.own.hours, "recordings": self.own.recordings}
        return self.own.total.figures(self.own.hours) | sizes

    def to_json(self) -> dict[str, Any]:
        """A share of nothing is null."""
        main = "precision", "recall", "false_alarms_per_hour"
        labels = {
            x.name: dict.fromkeys(main)
            | {"threshold": x.threshold, **self.figures(x.name), "curve": self.curve(x.name)}
            for x in self.labels
        }
        columns = {name: {label: row[name] for label, row in labels.items()} for name in main}
        return columns | {"overall": self.overall(), "labels": labels}


def curves_of(
    heard: Iterable[Heard], head: Head, asked: EventRequest, progress: Progress
) -> Curves:
    trials = [Trial(head, threshold, asked) for threshold in (None, *THRESHOLDS)]
    own, *others = sweep(heard, trials, progress)
    if not own.hours:
        raise BadData("None of the labelled audio can be read.")
    labels = [label for label in head.manifest.labels if not label.background]
    return Curves(labels, own, dict(zip(THRESHOLDS, others, strict=True)))


def measure_events(
    engine: Engine, task: LoadedTask, clips: Sequence[Clip], asked: EventRequest, progress: Progress
) -> Curves:
    recordings = annotated(clips, task.head)
    if not recordings:
        raise BadData(
            "These are a review's hits, which are no fair sample of the recordings. Give "
            "recordings in which every event is annotated, or use the review's Check step."
        )
    if picked := sum(clip.picked for clip in clips):
        progress.say(f"Left out {count(picked, 'hit')} of a review, as they are no fair sample.")
    heard = (
        (recording, hops_of(engine, task, recording.path, asked))
        for recording in progress.track(recordings, "Finding events", len(recordings))
    )
    return curves_of(heard, task.head, asked, progress)


def figure(figures: dict[str, float], name: str) -> str:
    """With its interval."""
    if name not in figures:
        return "-"
    form = ".1f" if name == "false_alarms_per_hour" else ".0%"
    value, low, high = (format(figures[name + end], form) for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def event_headline(figures: dict[str, float]) -> str:
    """From `Curves.overall`."""
    parts = [f"F1 {figures['f1']:.2f}"] if "f1" in figures else []
    parts += (f"{x} {figure(figures, x)}" for x in ("precision", "recall") if x in figures)
    parts.append(f"{figure(figures, 'false_alarms_per_hour')} false alarms an hour")
    return (
        f"Events: {', '.join(parts)}, on {figures['annotated']:.0f} annotated events in "
        f"{60 * figures['hours']:.1f} minutes. Intervals are 95%."
    )

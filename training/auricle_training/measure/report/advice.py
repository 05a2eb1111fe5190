"""What to do next about a task, from what was measured, in words for someone who is no expert."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from auricle.task.manifest import Evidence, Manifest
from auricle_training.data.messages import count
from auricle_training.labels import ANOMALY, NORMAL
from auricle_training.measure.report.confusions import Confusion

_FEW_CLIPS = 10  # of a label
_GOOD = 0.9  # a recall or a precision
_SURE = 0.9  # a score
_WIDE = 0.2  # an interval
_NOTABLE = 0.1  # of a label's clips
_PAIRS, _NAMES = 3, 5  # the most that are named


class Step(NamedTuple):
    title: str
    detail: str
    command: str = ""  # with placeholders, and never a user's text


def next_steps(manifest: Manifest, confusions: Sequence[Confusion]) -> list[Step]:
    """The one that should help most comes first."""
    if manifest.output == "anomaly":
        steps = list(_for_anomalies(manifest.evidence, confusions))
    else:
        background = {label.name for label in manifest.labels if label.background}
        steps = [
            *_for_chance(manifest),
            *_for_events(manifest.evidence.events),
            *_for_confusions(confusions, background),
            *_for_few_clips(manifest.evidence, background),
        ]
        if not background:
            steps.append(_NO_BACKGROUND)
    return [*steps, _TRY_IT]


def quoted(label: str) -> str:
    return f"“{label}”"


_NO_BACKGROUND = Step(
    "Teach it what to ignore, if it will hear long recordings.",
    "It gives one of its labels to any sound at all, which means many false alarms. Train again "
    "with audio from the same places that holds none of the labels.",
    "auricle train DATA --task ID --negatives FOLDER",
)
_TRY_IT = Step(
    "Try it on a new recording, then publish it.",
    "These figures are for audio like the training data. Another place or microphone can do worse.",
    "auricle detect RECORDING --task FILE\nauricle tasks publish FILE",
)


def _for_chance(manifest: Manifest) -> Iterator[Step]:
    metrics, labels = manifest.evidence.metrics, len(manifest.evidence.recall)
    if labels > 1 and metrics.get("balanced_accuracy_low", 1) <= 1 / labels:
        yield Step(
            "Do not rely on it yet: guessing could have done as well.",
            "Listen to a few clips of each label. If you can tell them apart, add more of them. If "
            "they differ only in loudness, train with --keep-level.",
        )


def _for_events(figures: dict[str, float]) -> Iterator[Step]:
    if figures.get("false_alarms"):
        yield Step(
            "Listen to the false alarms below.",
            "Annotate those that are real events, and train again. For the others, add more of "
            "that sound with --negatives, or set a stricter threshold from other annotated "
            "recordings.",
            "auricle tune FILE RECORDINGS --min-precision 0.9 --out TUNED",
        )
    if figures.get("recall", 1) < _GOOD:
        yield Step(
            "Annotate more events.",
            f"It missed {figures['annotated'] - figures['found']:,.0f} of "
            f"{figures['annotated']:,.0f}, or joined them to a neighbour. Faint ones, and those "
            "from other recordings, teach it most. Give each event a close box of its own.",
        )


def _for_confusions(confusions: Sequence[Confusion], background: set[str]) -> Iterator[Step]:
    sure = {x.clip for each in confusions if each.heard for x in each.mistakes if x.score >= _SURE}
    if sure:
        yield Step(
            "Check the labels of the clips below.",
            f"On {count(len(sure), 'clip')} it is sure of another label than yours. Such a clip "
            "may be labelled wrongly, or hold both sounds. If so, mend it and train again.",
        )
    notable = {(x.truth, x.heard): x for x in confusions if x.share >= _NOTABLE}
    steps: dict[frozenset[str | None], Step] = {}
    for (truth, heard), confusion in notable.items():
        mutual = heard is not None and (heard, truth) in notable
        steps.setdefault(frozenset((truth, heard)), _for_pair(confusion, background, mutual=mutual))
    yield from list(steps.values())[:_PAIRS]


def _for_pair(confusion: Confusion, background: set[str], *, mutual: bool) -> Step:
    truth, share = quoted(confusion.truth), f"{confusion.share:.0%}"
    if confusion.missed:
        return Step(
            f"Add clips of {truth} like those that it missed.",
            f"It missed {share} of them. Check that the sound can be heard in each.",
        )
    heard = quoted(str(confusion.heard))
    if confusion.truth in background:
        return Step(
            f"Add more of the background that sounds like {heard}.",
            f"It heard {heard} in {share} of the clips of {truth}.",
            "auricle train DATA --task ID --negatives FOLDER",
        )
    if mutual:
        return Step(
            f"Help it to tell {truth} from {heard}.",
            "It takes each for the other. If you can hear the difference, add clips of both from "
            "new recordings. If you cannot, or it does not matter, give them one label.",
        )
    return Step(
        f"Add clips of {truth} like those that it took for {heard}.",
        f"That was {share} of them. Clips from new recordings help more than further cuts of the "
        "same ones.",
    )


def _for_few_clips(evidence: Evidence, background: set[str]) -> Iterator[Step]:
    if evidence.unmeasured:
        yield Step(
            f"Add clips of {_listed(evidence.unmeasured)} from other recordings.",
            "A label can be checked only on a recording that was kept out of training, so nothing "
            "here says how well those are heard. If the data has a test set, put some in it.",
        )
    counts = {x: evidence.clips_per_class.get(x, 0) for x in evidence.recall if x not in background}
    few = sorted((x for x in counts if counts[x] < _FEW_CLIPS), key=counts.__getitem__)
    metrics = evidence.metrics
    if few:
        yield Step(
            f"Add clips of {_listed(few)}.",
            f"With fewer than {_FEW_CLIPS} of a label, it learns little of how that sound varies, "
            "and the label's figure is rough.",
        )
    elif metrics and metrics["accuracy_high"] - metrics["accuracy_low"] > _WIDE:
        yield Step(
            "Check it on more clips.",
            f"With only {count(metrics['clips'], 'clip')} to go by, it could be right anywhere "
            f"from {metrics['accuracy_low']:.0%} to {metrics['accuracy_high']:.0%} of the time.",
            "auricle eval FILE OTHER_CLIPS",
        )


def _for_anomalies(evidence: Evidence, confusions: Sequence[Confusion]) -> Iterator[Step]:
    wrong = {confusion.truth for confusion in confusions}
    if NORMAL in wrong:
        yield Step(
            "Listen to the normal clips that raised an alarm.",
            "About one in twenty is expected to. Take out any that holds a fault. If they are of a "
            "speed, load or place that the other clips lack, add more like them.",
        )
    if ANOMALY in wrong:
        yield Step(
            "Teach it the faults that it missed.",
            "An anomaly task learns only normal sound. With several recordings of a fault, a task "
            "that learns both can find finer differences.",
            "auricle train DATA --task ID --background normal",
        )
    if ANOMALY not in evidence.recall:
        yield Step(
            "Check it on a fault.",
            "The data has none, so nothing here shows that it would notice one. Put recordings in "
            "two folders, named normal and fault.",
            "auricle eval FILE FOLDER",
        )
    if NORMAL not in evidence.recall:
        yield Step(
            "Add normal audio from other recordings.",
            "None could be kept out of training, so nothing here says how often it alarms wrongly.",
        )


def _listed(labels: Sequence[str]) -> str:
    names = list(map(quoted, labels[:_NAMES]))
    if len(labels) > _NAMES:
        names.append(count(len(labels) - _NAMES, "more label"))
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

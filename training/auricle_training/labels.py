"""What a data set's labels mean: which are background, which are normal, and whether they do."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from auricle.errors import BadData
from auricle.task.file import TaskFile
from auricle.task.manifest import MAX_LABEL_LENGTH, MAX_LABELS, Label, Output
from auricle.task.outputs import OUTPUTS
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.labels.background import BACKGROUND as BACKGROUND
from auricle_training.options import Options
from auricle_training.progress import Progress

NORMAL, ANOMALY = "normal", "anomaly"
_BACKGROUND_NAMES = (BACKGROUND, "background_noise", "noise", "silence", "unknown")
_NORMAL_NAMES = (NORMAL, "good", "ok", "healthy")
_FAULT_NAME = re.compile(
    r"(?<!\bde)(?<!un)(?<!no[ _-])(?<!no[nt][ _-])"  # not `default`, `undamaged` or `no_fault`
    r"(fault|anomal|abnormal|unhealthy|defect|broken|damage|(?<![a-z])bad)(?!less|[ _-]?free)",
    re.I,
)


def names_of(clips: Iterable[Clip]) -> set[str]:
    return {label for clip in clips for label in clip.labels}


def output_for(clips: Sequence[Clip], options: Options) -> Output:
    if options.method == "anomaly":
        return "anomaly"
    return "sigmoid" if any(len(clip.labels) > 1 for clip in clips) else "softmax"


def normal_labels(clips: Sequence[Clip], trained: Collection[str] = ()) -> set[str]:
    """For an anomaly task. A lone label is normal too, unless it is named as a fault."""
    names = names_of(clips)
    normal = {name for name in names if name.casefold() in _NORMAL_NAMES or name in trained}
    if len(names) == 1 and all(clip.labels for clip in clips):
        normal |= {name for name in names if not _FAULT_NAME.search(name)}
    return normal


def background_labels(
    clips: Sequence[Clip], options: Options, earlier: TaskFile | None, progress: Progress
) -> set[str]:
    names = names_of(clips)
    for flag, given in ("background", options.background), ("foreground", options.foreground):
        if unknown := sorted(set(given) - names):
            raise BadData(f"--{flag} names {unknown[0]!r}, and no clip has that label.")
    if both := sorted({*options.background} & {*options.foreground}):
        raise BadData(f"{both[0]!r} is named by both --background and --foreground.")
    known = {x.name: x.background for x in earlier.manifest.labels} if earlier else {}
    usual = {n for n in names if n.casefold().replace(" ", "_").strip("_") in _BACKGROUND_NAMES}
    assumed = {n for n in names if known.get(n, n in usual)} - {*options.foreground}
    for name in sorted(assumed - {*options.background, BACKGROUND}):
        progress.say(
            f"The label {name!r} is background, so it makes no events. If it is a sound to find, "
            "pass it to --foreground."
        )
    return assumed | {*options.background}


def check_labels(
    data: DataSet, names: set[str], options: Options, earlier: TaskFile | None
) -> None:
    """`names` has the negatives' label too."""
    hint = f" {data.hint}" if data.hint else ""
    if loose := next((clip for clip in data.clips if not clip.labels), None):
        raise BadData(
            f"{loose.path} has no label. Put each clip in a folder named for its label, or use "
            f"--method anomaly if all of them are normal.{hint}"
        )
    if len(names) < 2:
        raise BadData(
            f"A task needs two labels or more. For one kind, give --negatives or use --method "
            f"anomaly.{hint}"
        )
    if len(names) > MAX_LABELS or max(map(len, names)) > MAX_LABEL_LENGTH:
        raise BadData(
            f"A task holds at most {MAX_LABELS} labels of {MAX_LABEL_LENGTH} characters. Check "
            "that the label column is the right one."
        )
    known = earlier.manifest.label_names if earlier and earlier.head().supervised else []
    if (lost := sorted(set(known) - names)) and not options.drop_labels:
        raise BadData(
            f"The earlier task knows {', '.join(map(repr, lost[:10]))}, and the data has no such "
            "clips, so the new one would forget them. Add some, or pass --drop-labels."
        )


def task_labels(
    wanted: Collection[str], learnt: Iterable[Clip], background: Collection[str], output: Output
) -> tuple[Label, ...]:
    if not OUTPUTS[output].supervised:
        return Label(name=NORMAL, background=True), Label(name=ANOMALY)
    counts = Counter(label for clip in learnt for label in clip.labels)
    if untaught := sorted({*wanted} - {*background} - counts.keys()):
        raise BadData(
            f"Every clip of {', '.join(map(repr, untaught[:10]))} is in the test set, or shares a "
            "recording or group with one that is. Add clips to train on."
        )
    if len(counts) < 2:
        raise BadData(
            "A task needs two labels or more, and no background is long enough to learn from. "
            "Give --negatives, or a shorter --window."
        )
    # A top score this low is weak evidence. Between two labels it cannot fall under a half.
    weak = 0.75 if OUTPUTS[output].exclusive and len(counts) == 2 else 0.5
    return tuple(Label(name=x, threshold=weak, background=x in background) for x in sorted(counts))

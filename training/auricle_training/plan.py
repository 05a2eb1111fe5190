"""Everything that is settled before any learning: labels, front end, profile and split."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auricle import defaults
from auricle.api.names import check_task_id
from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone
from auricle.backbones.find import Backbones
from auricle.backbones.sls import Sls
from auricle.backbones.transformer import Transformer
from auricle.errors import BadData, BadRequest
from auricle.model.profile import Profile
from auricle.task.file import TaskFile
from auricle.task.manifest import MAX_LABEL_LENGTH, MAX_LABELS, Label, Manifest, Output
from auricle.task.outputs import OUTPUTS
from auricle_training.data.clips import Clip, DataSet, in_test_set
from auricle_training.learn.teacher import read_teacher
from auricle_training.measure.metrics import ANOMALY, NORMAL, is_normal
from auricle_training.options import Options
from auricle_training.prepare.examples import Examples, Indices, make_examples
from auricle_training.prepare.front_end import choose_front_end
from auricle_training.prepare.split import Sides, split
from auricle_training.prepare.survey import survey
from auricle_training.progress import Progress

BACKGROUND_NAMES = ("background", "background_noise", "noise", "silence", "unknown")


@dataclass(frozen=True)
class Plan:
    backbone: Backbone
    manifest: Manifest  # as yet with no calibration and no evidence
    earlier: TaskFile | None
    teacher: TaskFile | None
    clips: list[Clip]
    examples: Examples
    sides: Sides

    def targets(self, windows: Indices) -> Floats:
        """[windows, labels], with 1 for each label of a window's clip."""
        column = {name: i for i, name in enumerate(self.manifest.label_names)}
        targets = np.zeros((len(windows), len(column)), np.float32)
        for row, clip in zip(targets, self.examples.clip[windows], strict=True):
            row[[column[label] for label in self.clips[clip].labels]] = 1
        return targets


def make_plan(data: DataSet, options: Options, scratch: Path, progress: Progress) -> Plan:
    check_task_id(options.task)
    if options.method == "sls" and (options.profile or options.attention not in (None, "sls")):
        raise BadRequest("--method sls runs no backbone. Leave out --profile and --attention.")
    earlier = _earlier(options)
    anomaly = options.method == "anomaly"
    clips = _mark_test_set(data.clips, options)
    background = _background(clips, options, earlier)
    if not anomaly:
        _check_labels(clips, options, earlier)
    teacher = read_teacher(options, {x for clip in clips for x in clip.labels}, _output(clips))
    backbones = _backbones(options, earlier)
    backbone = earlier.check(backbones)[0] if earlier else backbones.first

    surveyed = survey(clips, background, progress)
    clips = [found.clip for found in surveyed]
    if not (seen := [found for found in surveyed if found.clip.split != "test"]):
        raise BadData("Every usable clip is in the test set, so there is nothing to train on.")
    front_end = earlier.manifest.front_end if earlier else choose_front_end(seen, options, backbone)
    profile = _profile(options, earlier, backbone)
    backbone.check(backbone.graph(front_end, profile, learned=False))
    examples = make_examples(surveyed, front_end, scratch, progress, every_window=anomaly)
    sides = split(
        clips, examples.fingerprints, options.test_fold, options.seed, validate=not anomaly
    )

    output = _output(clips)
    labels = [Label(name=NORMAL, background=True), Label(name=ANOMALY)]
    if not anomaly:
        names = _trainable(clips, examples.clip[examples.of(sides.train)])
        # A top score this low is weak evidence. Between two labels it cannot fall under a half.
        weak = 0.75 if OUTPUTS[output].exclusive and len(names) == 2 else 0.5
        labels = [Label(name=name, threshold=weak, background=name in background) for name in names]
    adapted = options.method == "adapter" or bool(earlier and earlier.learned[0])
    frozen = backbone.id if isinstance(backbone, Transformer) else None
    manifest = Manifest(
        task=options.task,
        kind="standalone" if not frozen else "adapter" if adapted else "linear",
        backbone=frozen,
        network=None if frozen else "sls",
        front_end=front_end,
        profile=profile,
        output="anomaly" if anomaly else output,
        max_distance=1 if anomaly else None,
        labels=tuple(labels),
    )
    return Plan(backbone, manifest, earlier, teacher, clips, examples, sides)


def _output(clips: Sequence[Clip]) -> Output:
    return "sigmoid" if any(len(clip.labels) > 1 for clip in clips) else "softmax"


def _backbones(options: Options, earlier: TaskFile | None) -> Backbones:
    if earlier:
        return earlier.manifest.find_backbones(options.backbone)
    if options.method == "sls":
        return Backbones(Sls())
    return Backbones(options.backbone or defaults.BACKBONE)


def _profile(options: Options, earlier: TaskFile | None, backbone: Backbone) -> Profile | None:
    profile = earlier.manifest.profile if earlier else backbone.profile(options.purpose)
    return profile and dataclasses.replace(
        profile, attention=options.attention or profile.attention
    )


def _earlier(options: Options) -> TaskFile | None:
    if options.start_from is None:
        return None
    if options.profile or options.window_s or options.sample_rate or options.keep_level:
        raise BadRequest(
            "--from keeps its file's profile and front end. Leave out --profile, --window, "
            "--sample-rate and --keep-level."
        )
    earlier = TaskFile.from_bytes(options.start_from.read_bytes())
    if (earlier.manifest.kind == "standalone") != (options.method == "sls"):
        raise BadRequest(
            "A standalone task goes on only with --method sls, and that method only from a "
            "standalone task. To learn from another kind, use --teacher."
        )
    return earlier


def _mark_test_set(clips: Sequence[Clip], options: Options) -> list[Clip]:
    """An anomaly task learns from normal clips alone, so any others can only test it."""
    anomaly = options.method == "anomaly"
    if anomaly and len({clip.labels for clip in clips}) == 1:  # one kind, whatever its name
        clips = [dataclasses.replace(clip, labels=()) for clip in clips]
    if anomaly and not any(map(is_normal, clips)):
        raise BadData(
            "An anomaly task needs normal clips: one folder of them, or a label `normal`."
        )
    mask = in_test_set(clips, options.test_fold)
    marked = []
    for clip, test in zip(clips, mask, strict=True):
        if test or (anomaly and not is_normal(clip)):
            marked.append(dataclasses.replace(clip, split="test"))
        else:  # with --test-fold, the data's own test split is ordinary training data
            marked.append(dataclasses.replace(clip, split=None) if clip.split == "test" else clip)
    return marked


def _background(clips: Sequence[Clip], options: Options, earlier: TaskFile | None) -> set[str]:
    names = {label for clip in clips for label in clip.labels}
    if unknown := sorted(set(options.background) - names):
        raise BadData(f"--background names {unknown[0]!r}, and no clip has that label.")
    usual = {n for n in names if n.casefold().replace(" ", "_").strip("_") in BACKGROUND_NAMES}
    kept = {x.name for x in earlier.manifest.labels if x.background} if earlier else set()
    return usual | kept | set(options.background)


def _check_labels(clips: Sequence[Clip], options: Options, earlier: TaskFile | None) -> None:
    if loose := next((clip for clip in clips if not clip.labels), None):
        raise BadData(
            f"{loose.path} has no label. Put each clip in a folder named for its label, or use "
            "--method anomaly if all of them are normal."
        )
    names = {label for clip in clips for label in clip.labels}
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


def _trainable(clips: Sequence[Clip], trained: Indices) -> list[str]:
    counts = Counter(label for index in trained for label in clips[index].labels)
    if untaught := sorted({label for clip in clips for label in clip.labels} - counts.keys()):
        raise BadData(
            f"Every clip of {', '.join(map(repr, untaught[:10]))} is held out, or shares a "
            "recording or group with one that is. Add clips to train on."
        )
    if len(counts) < 2:
        raise BadData("A task needs two labels or more. For one kind, use --method anomaly.")
    return sorted(counts)

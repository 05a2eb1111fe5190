"""Everything that is settled before any learning: labels, windows, folds and branches to try."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from auricle import defaults
from auricle.api.names import check_task_id
from auricle.audio.files import is_audio, visible_files
from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Backbone, Tensors
from auricle.backbones.find import Backbones
from auricle.backbones.sls import Sls
from auricle.backbones.transformer import Transformer
from auricle.errors import BadData, BadRequest
from auricle.task.file import TaskFile
from auricle.task.manifest import Branch, Label, Manifest, Output
from auricle.task.outputs import OUTPUTS
from auricle_training import labels
from auricle_training.data.clips import Clip, DataSet, in_test_set
from auricle_training.options import Options
from auricle_training.prepare.cutting import cut_clips, is_background, is_span
from auricle_training.prepare.decode import Kept
from auricle_training.prepare.examples import Examples, Indices, Mask
from auricle_training.prepare.front_end import choose_front_ends
from auricle_training.prepare.split import Sides, split
from auricle_training.prepare.survey import Surveyed, survey
from auricle_training.prepare.variations import (
    add_padded_windows,
    even_out_lengths,
    mix_in_negatives,
)
from auricle_training.progress import Progress

_BACKGROUND_WINDOWS = 64  # from one clip, evenly spread
_NEGATIVE_WINDOWS = 4000  # from all the negatives, if that allows each file more


@dataclass(frozen=True)
class Plan:
    options: Options
    backbones: Backbones
    branches: list[Branch]  # to choose from, unless they are an earlier task's or for anomalies
    earlier: TaskFile | None
    teacher: TaskFile | None
    output: Output
    labels: tuple[Label, ...]
    normal: set[str]  # for an anomaly task, the data's labels that mean so
    examples: Examples
    sides: Sides
    clips: list[Clip]  # as they were given, with the negatives
    durations_s: dict[Clip, float]  # of those that can be used

    @property
    def exclusive(self) -> bool:
        return OUTPUTS[self.output].exclusive

    @property
    def background(self) -> set[str]:
        return {label.name for label in self.labels if label.background}

    @property
    def timed_events(self) -> bool:
        """Whether the data says when events happen in recordings, and what lies between them."""
        background = self.background
        spans = (clip for clip in self.clips if is_span(clip))
        return bool(background) and not all(is_background(x, background) for x in spans)

    @property
    def whole_events(self) -> Mask:
        """The learnt clips that are neither background nor a span of a recording."""
        background = self.background
        others = [is_span(x) or is_background(x, background) for x in self.examples.clips]
        return self.sides.train & ~np.array(others)

    @property
    def learned(self) -> list[Tensors]:
        """What each branch starts from."""
        return self.earlier.learned if self.earlier else [{} for _ in self.branches]

    def manifest(self, branches: Sequence[Branch], **fields: Any) -> Manifest:
        first, *joined = branches
        usual = {"task": self.options.task, "output": self.output, "labels": self.labels}
        return Manifest.model_validate(
            dict(first) | {"joined": next(iter(joined), None)} | usual | fields
        )

    def targets(self, windows: Indices) -> Floats:
        """[windows, labels], with 1 for each label of a window's clip."""
        column = {label.name: i for i, label in enumerate(self.labels)}
        targets = np.zeros((len(windows), len(column)), np.float32)
        for row, clip in zip(targets, self.examples.table.clip[windows], strict=True):
            row[[column[x] for x in self.examples.clips[clip].labels if x in column]] = 1
        return targets

    def folds(self, windows: Indices) -> Indices:
        return self.sides.fold[self.examples.table.clip[windows]]


def make_plan(data: DataSet, options: Options, scratch: Path, progress: Progress) -> Plan:
    _check_options(options)
    earlier, output = _earlier(options), labels.output_for(data.clips, options)
    supervised = OUTPUTS[output].supervised
    clips, negatives, background, normal = _mark_test_set(data.clips, options), [], set(), set()
    if supervised:
        background = labels.background_labels(clips, options, earlier, progress)
        name = next((x for x in background if x.casefold() == labels.BACKGROUND), labels.BACKGROUND)
        negatives = list(negative_clips(options.negatives, name, clips))
        background |= labels.names_of(negatives)
        labels.check_labels(data, labels.names_of(clips + negatives), options, earlier)
    else:
        normal = labels.normal_labels(clips)
        if not any(normal.issuperset(clip.labels) for clip in clips):
            raise BadData(
                "An anomaly task needs normal clips: one folder of them, or a label `normal`."
            )
    teacher = _teacher(options, labels.names_of(clips + negatives), output)
    backbones, tried = _backbones(options, earlier)

    surveyed = survey(clips + negatives, background, progress, kept := Kept())
    own = set(clips)
    if not (seen := [x for x in surveyed if x.clip in own and x.clip.split != "test"]):
        raise BadData("Every usable clip is in the test set, so there is nothing to train on.")
    branches = earlier.manifest.branches if earlier else _branches(seen, options, tried)
    branches[0] = _with_attention(branches[0], options)
    for branch in branches:
        backbones[branch.graph.backbone].check(branch.graph)

    examples = Examples(branches[0].front_end, scratch)
    most = max(_BACKGROUND_WINDOWS, _NEGATIVE_WINDOWS // len(negatives) if negatives else 0)
    for cut in cut_clips(
        [found.clip for found in surveyed],
        branches[0].front_end,
        background,
        progress,
        "Cutting windows",
        most_windows=most,
        overlapping=not supervised,
        kept=kept,
    ):
        if cut.windows:
            quiet = not supervised or is_background(cut.clip, background)
            examples.add_clip(cut, every_window=quiet)
        else:
            examples.silent.append(cut.clip)
    if not examples.clips:
        raise BadData("The clips hold no sound in the task's band. Try another --sample-rate.")
    faults = np.array([not (supervised or normal.issuperset(x.labels)) for x in examples.clips])
    sides = split(examples.clips, np.stack(examples.fingerprints), options.seed, faults)
    learnt = [examples.clips[index] for index in np.flatnonzero(sides.train)]
    found = labels.task_labels(labels.names_of(clips), learnt, background, output)
    if supervised:
        even_out_lengths(examples, sides.train, options.seed)
        add_padded_windows(examples, sides.train, options.seed)
        mix_in_negatives(examples, sides.train, options.seed)
    return Plan(
        options,
        backbones,
        branches,
        earlier,
        teacher,
        output,
        found,
        normal,
        examples,
        sides,
        clips + negatives,
        {found.clip: found.duration_s for found in surveyed},
    )


def _check_options(options: Options) -> None:
    check_task_id(options.task)
    if options.method == "sls" and (options.profile or options.attention not in (None, "sls")):
        raise BadRequest("--method sls runs no backbone. Leave out --profile and --attention.")
    if options.method == "anomaly" and options.negatives:
        raise BadRequest("An anomaly task learns from normal clips alone. Leave out --negatives.")
    if options.teacher and options.method != "sls":
        raise BadRequest("--teacher is for --method sls. Add that, or leave it out.")
    given = options.profile or options.window_s or options.sample_rate or options.keep_level
    if options.start_from and given:
        raise BadRequest(
            "--from keeps its file's profile and front end. Leave out --profile, --window, "
            "--sample-rate and --keep-level."
        )


def _earlier(options: Options) -> TaskFile | None:
    if options.start_from is None:
        return None
    earlier = TaskFile.from_bytes(options.start_from.read_bytes())
    if (earlier.manifest.kind == "standalone") != (options.method == "sls"):
        raise BadRequest(
            "With --from, a standalone task needs --method sls, and --method sls needs a "
            "standalone task. To learn from another kind, use --teacher."
        )
    return earlier


def _teacher(options: Options, names: set[str], output: Output) -> TaskFile | None:
    if options.teacher is None:
        return None
    teacher = TaskFile.from_bytes(options.teacher.read_bytes())
    if teacher.manifest.output != output:
        raise BadData(
            f"The teacher's output is {teacher.manifest.output}, and this data makes a {output} "
            "task. Train the teacher on the same data."
        )
    if unknown := sorted(names - set(teacher.manifest.label_names)):
        raise BadData(
            f"The teacher has no label {', '.join(map(repr, unknown[:10]))}. Train it on the same "
            "data, or leave out --teacher."
        )
    return teacher


def _mark_test_set(clips: Sequence[Clip], options: Options) -> list[Clip]:
    """With --test-fold, the data's own test split is ordinary training data."""
    pairs = zip(clips, in_test_set(clips, options.test_fold), strict=True)
    return [
        replace(clip, split="test" if test else None if clip.split == "test" else clip.split)
        for clip, test in pairs
    ]


def negative_clips(paths: Sequence[Path], label: str, clips: Sequence[Clip]) -> Iterator[Clip]:
    """Each file as one long stretch of background."""
    labelled = {clip.path.resolve(): clip for clip in clips} if paths else {}
    for path in paths:
        files = list(filter(is_audio, visible_files(path))) if path.is_dir() else [path]
        if not files:
            raise BadData(f"--negatives names {path}, which holds no audio files.")
        for file in files:
            if file.resolve() in labelled:
                raise BadData(f"{file} is both in the data and in --negatives. Move it out of one.")
            yield Clip(file.absolute(), (label,), end_s=math.inf)


def _backbones(options: Options, earlier: TaskFile | None) -> tuple[Backbones, list[Backbone]]:
    """Those that the run may use, and those of them that it will."""
    if earlier:
        backbones = earlier.manifest.find_backbones(options.backbone)
        return backbones, earlier.check(backbones)
    if options.method == "sls":
        return Backbones(), [Sls()]
    if options.backbone or options.profile:
        backbones = Backbones(options.backbone or defaults.VIT_B)
    else:
        backbones = Backbones(defaults.VIT_S, *[] if options.attention else [defaults.WHISPER])
    return backbones, backbones.given


def _branches(seen: Sequence[Surveyed], options: Options, tried: list[Backbone]) -> list[Branch]:
    branches = []
    for backbone, front_end in zip(tried, choose_front_ends(seen, options, tried), strict=True):
        if isinstance(backbone, Transformer):
            profile = backbone.profile(options.purpose)
            if profile.pooling == "statistics" and options.method != "anomaly":
                profile = replace(profile, loud=True)
            branch = Branch(
                kind="linear", backbone=backbone.id, front_end=front_end, profile=profile
            )
        else:
            branch = Branch(
                kind="standalone", backbone=None, network="sls", front_end=front_end, profile=None
            )
        branches.append(branch)
    return branches


def _with_attention(branch: Branch, options: Options) -> Branch:
    if not (branch.profile and options.attention):
        return branch
    return branch.model_copy(
        update={"profile": replace(branch.profile, attention=options.attention)}
    )

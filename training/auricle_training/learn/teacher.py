"""Distillation: another task's opinion of each training clip, asked for once."""

from collections.abc import Collection, Sequence

import numpy as np

from auricle.audio.front_end import Floats
from auricle.engine.engine import Engine
from auricle.errors import BadData, BadRequest
from auricle.task.file import TaskFile
from auricle.task.manifest import Manifest, Output
from auricle_training.data.clips import Clip
from auricle_training.measure.evaluate import score_clips
from auricle_training.options import Options
from auricle_training.progress import Progress

_SOFTEN = 2  # times the teacher's temperature, so that its second guesses count
_SHARE = 0.5  # of each target; the rest is the clip's own label


def read_teacher(options: Options, labels: Collection[str], output: Output) -> TaskFile | None:
    if options.teacher is None:
        return None
    if options.method != "sls":
        raise BadRequest("--teacher is for --method sls. Add that, or leave it out.")
    teacher = TaskFile.from_bytes(options.teacher.read_bytes())
    if teacher.manifest.output != output:
        raise BadData(
            f"The teacher's output is {teacher.manifest.output}, and this data makes a {output} "
            "task. Train the teacher on the same data."
        )
    if unknown := sorted(set(labels) - set(teacher.manifest.label_names)):
        raise BadData(
            f"The teacher has no label {', '.join(map(repr, unknown[:10]))}. Train it on the same "
            "data, or leave out --teacher."
        )
    return teacher


def taught_targets(
    teacher: TaskFile,
    student: Manifest,
    clips: Sequence[Clip],
    options: Options,
    progress: Progress,
) -> Floats:
    """[clips, the student's labels]. A clip that the teacher cannot hear keeps its own labels."""
    manifest, names = teacher.manifest, student.label_names
    engine = Engine(manifest.find_backbones(options.backbone), options.device)
    exclusive = teacher.head().exclusive
    columns = [manifest.label_names.index(name) for name in names]
    targets = np.array([[name in clip.labels for name in names] for clip in clips], np.float32)
    for index, scored in score_clips(engine, teacher, clips, progress, "Asking the teacher"):
        if scored:
            scores = np.maximum(scored.scores[columns], 1e-300)
            soft, rest = scores ** (1 / _SOFTEN), (1 - scores) ** (1 / _SOFTEN)
            scores = soft / (soft.sum() if exclusive else soft + rest)
            targets[index] += _SHARE * (scores - targets[index])
    return targets

"""Distillation: another task's opinion of each training clip, asked for once."""

import numpy as np

from auricle.audio.front_end import Floats
from auricle.engine.engine import Engine
from auricle_training.measure.evaluate import score_clips
from auricle_training.plan import Plan
from auricle_training.progress import Progress

_SOFTEN = 2  # times the teacher's temperature, so that its second guesses count
_SHARE = 0.5  # of each target; the rest is the clip's own label


def taught_targets(plan: Plan, progress: Progress) -> Floats:
    """[clips, the student's labels]. A clip that the teacher cannot hear keeps its own labels."""
    assert plan.teacher
    manifest, options, clips = plan.teacher.manifest, plan.options, plan.examples.clips
    engine = Engine(manifest.find_backbones(options.backbone), options.device)
    names = [label.name for label in plan.labels]
    columns = [manifest.label_names.index(name) for name in names]
    targets = np.array([[name in clip.labels for name in names] for clip in clips], np.float32)
    taught, asked = targets.copy(), np.flatnonzero(plan.sides.train)
    answers = score_clips(
        engine, plan.teacher, [clips[i] for i in asked], progress, "Asking the teacher"
    )
    for cut, scored in answers:
        if scored:
            scores = np.maximum(scored.scores[columns], 1e-300)
            soft, rest = scores ** (1 / _SOFTEN), (1 - scores) ** (1 / _SOFTEN)
            scores = soft / (soft.sum() if plan.exclusive else soft + rest)
            index = asked[cut.index]
            taught[index] = (1 - _SHARE) * targets[index] + _SHARE * scores
    return taught

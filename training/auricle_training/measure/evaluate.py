"""Measures a task file on labelled clips, through the engine that serves it."""

from collections.abc import Iterator, Sequence
from typing import Any

from auricle.audio.windows import windows
from auricle.engine.engine import Engine
from auricle.errors import BadData
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import Manifest
from auricle.task.outputs import OUTPUTS
from auricle_training.data.clips import Clip, in_test_set
from auricle_training.measure.metrics import judge, recalls, summarise
from auricle_training.prepare.decode import decode_clips
from auricle_training.progress import Progress


def clips_to_test(clips: Sequence[Clip], fold: int | None, manifest: Manifest) -> list[Clip]:
    """The fold if one is named, else the data's test split if it has one, else everything."""
    mask = in_test_set(clips, fold)
    chosen = [clip for clip, test in zip(clips, mask, strict=True) if test or not any(mask)]
    if OUTPUTS[manifest.output].supervised:
        if not all(clip.labels for clip in chosen):
            raise BadData("The clips have no labels. Put each in a folder named for its label.")
        known = set(manifest.label_names)
        if unknown := sorted({label for clip in chosen for label in clip.labels} - known):
            raise BadData(
                f"The task has no label {', '.join(map(repr, unknown[:10]))}. Rename or remove "
                "those clips. `auricle tasks show` lists a task's labels."
            )
    return chosen


def score_clips(
    engine: Engine, file: TaskFile, clips: Sequence[Clip], progress: Progress, title: str
) -> Iterator[tuple[int, Scored | None]]:
    """The index and scores of each clip that can be read. Digital silence has no scores."""
    task, manifest = engine.verified(engine.load(file)), file.manifest
    for decoded in progress.track(
        decode_clips(clips, manifest.front_end.sample_rate), title, len(clips)
    ):
        if decoded.problem:
            progress.say(f"Left out {clips[decoded.index].path}: {decoded.problem}")
            continue
        scored = engine.score(task, windows([decoded.samples], manifest.front_end.window))
        yield decoded.index, task.head.combine([scores for _, scores in scored if scores])


def evaluate(
    engine: Engine, file: TaskFile, clips: Sequence[Clip], progress: Progress
) -> dict[str, Any]:
    head, scored = file.head(), score_clips(engine, file, clips, progress, "Scoring")
    verdicts = [judge(head, clips[index], scores) for index, scores in scored]
    if not verdicts:
        raise BadData("None of the clips can be read. The lines above say why.")
    left_out = len(clips) - len(verdicts)
    return {**summarise(verdicts, head), "left_out": left_out, "recall": recalls(verdicts)}

"""Measures a task file on labelled clips, through the engine that serves it."""

from collections.abc import Iterator, Sequence
from typing import Any

from auricle.engine.engine import Engine
from auricle.errors import BadData
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import Manifest
from auricle.task.outputs import OUTPUTS
from auricle_training.data.clips import Clip, DataSet, in_test_set
from auricle_training.labels import BACKGROUND, normal_labels
from auricle_training.measure.metrics import judge, recalls, summarise, unmeasured
from auricle_training.prepare.cutting import Cut, cut_clips, is_span
from auricle_training.progress import Progress


def clips_to_test(
    data: DataSet, fold: int | None, manifest: Manifest, ignored: Sequence[str] = ()
) -> list[Clip]:
    """The fold if one is named, else the data's test split if it has one, else everything."""
    clips, mask = data.clips, in_test_set(data.clips, fold)
    chosen = [clip for clip, test in zip(clips, mask, strict=True) if test or not any(mask)]
    if OUTPUTS[manifest.output].supervised:
        if not all(clip.labels for clip in chosen):
            advice = data.hint or "Put each in a folder named for its label."
            raise BadData(f"The clips have no labels. {advice}")
        known = {*manifest.label_names, *ignored}
        if unknown := sorted({label for clip in chosen for label in clip.labels} - known):
            raise BadData(
                f"The task has no label {', '.join(map(repr, unknown[:10]))}. Rename or remove "
                "those clips. `auricle tasks show` lists a task's labels."
            )
    return chosen


def score_clips(
    engine: Engine,
    file: TaskFile,
    clips: Sequence[Clip],
    progress: Progress,
    title: str,
    *,
    warn: bool = False,
) -> Iterator[tuple[Cut, Scored | None]]:
    """The scores of each clip that can be read, cut as training cuts it. Silence has none."""
    task, manifest = engine.verified(engine.load(file)), file.manifest
    background = {x.name for x in manifest.labels if x.background and task.head.supervised}
    for cut in cut_clips(clips, manifest.front_end, background, progress, title, warn=warn):
        scored = engine.score(task, iter(cut.windows))
        yield cut, task.head.combine([scores for _, scores in scored if scores])


def evaluate(
    engine: Engine, file: TaskFile, clips: Sequence[Clip], progress: Progress
) -> dict[str, Any]:
    head, verdicts, read = file.head(), [], set()
    normal = normal_labels(clips, file.manifest.evidence.clips_per_class)
    if not head.supervised:
        names = ", ".join(map(repr, sorted(normal))) or "none"
        progress.say(f"Labels taken as normal: {names}. Clips with no label are normal too.")
    for cut, scored in score_clips(engine, file, clips, progress, "Scoring", warn=True):
        verdicts.append(judge(head, cut.clip, scored, normal))
        read.add(cut.index)
    if not verdicts:
        raise BadData("None of the clips can be read. The lines above say why.")
    stretches = {i for i, clip in enumerate(clips) if is_span(clip) and BACKGROUND in clip.labels}
    return summarise(verdicts, head) | {
        "left_out": len(set(range(len(clips))) - read - stretches),
        "recall": recalls(verdicts),
        "unmeasured": unmeasured(verdicts, head),
    }

"""What the three studies work with. Those that use one folder share their trials."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from auricle import defaults
from auricle.backbones.find import find_backbone
from auricle_training.data.clips import DataSet
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.studies.trials.results import Results
from auricle_training.studies.trials.stopwatch import Stopwatch
from auricle_training.studies.trials.subject import Subject
from auricle_training.studies.trials.trials import Trials


class Study:
    """`options.test_fold` applies to the data sets that have folds."""

    def __init__(
        self,
        data: Mapping[str, DataSet],
        options: Options,
        out: Path,
        progress: Progress,
        *,
        max_clips: int | None = None,
        retime: bool = False,
    ) -> None:
        options = dataclasses.replace(options, profile=options.profile or "fast")
        self.options, self.progress = options, progress
        self.backbone = find_backbone(options.backbone or defaults.VIT_B)
        out.mkdir(parents=True, exist_ok=True)
        self.results = Results(out / "work")
        self.trials = Trials(self.backbone, self.results, progress)
        self.stopwatch = Stopwatch(self.backbone, self.results, options.device, retime)
        folded = [name for name in data if any(c.fold is not None for c in data[name].clips)]
        self.subjects = []
        for name, clips in data.items():
            # With no folds anywhere, the option stays, and is refused.
            fold = options.test_fold if name in folded or not folded else None
            its_own = dataclasses.replace(options, test_fold=fold)
            self.subjects.append(Subject(name, clips, its_own, max_clips, out, progress))

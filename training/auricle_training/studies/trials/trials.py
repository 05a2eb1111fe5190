"""One method on one data set, trained and measured as `train` would, and only once."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file, save_file

from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Graph, Tensors
from auricle.backbones.transformer import Transformer, profile_of
from auricle.model.profile import Attention, Grid
from auricle.task.file import TaskFile
from auricle.task.manifest import Branch
from auricle_training.learn.evidence import finish, verdicts_on_test_set
from auricle_training.learn.features import Features
from auricle_training.learn.fit import Run, fit_classifier
from auricle_training.learn.network.encoders import Encoder, changing_state
from auricle_training.learn.network.recipe import Recipe
from auricle_training.learn.network.stages import Stages
from auricle_training.measure.metrics import summarise
from auricle_training.progress import Progress
from auricle_training.studies.trials.results import Results
from auricle_training.studies.trials.subject import Subject
from auricle_training.studies.trials.table_2 import ADAPTER, FULL, Method

_FILE, _WEIGHTS = "task.safetensors", "backbone.safetensors"


@dataclass(frozen=True)
class Trial:
    subject: Subject
    method: Method
    folder: Path
    parameters: int  # that were learned, without the head's
    batch: int
    steps: int

    @property
    def file(self) -> TaskFile:
        """With a method that cannot be served, it holds only the head."""
        return TaskFile.from_bytes((self.folder / _FILE).read_bytes())

    @property
    def graph(self) -> Graph:
        return self.file.manifest.graph

    @property
    def grid(self) -> Grid:
        return profile_of(self.graph).grid(self.graph.mels, self.graph.frames)

    @property
    def metrics(self) -> dict[str, float]:
        return self.file.manifest.evidence.metrics

    @property
    def head_parameters(self) -> int:
        return sum(self.file.tensors[name].size for name in ("head.weight", "head.bias"))

    @property
    def file_bytes(self) -> int:
        return (self.folder / _FILE).stat().st_size

    @property
    def backbone_bytes(self) -> int:
        """Of a fully fine-tuned backbone."""
        return (self.folder / _WEIGHTS).stat().st_size


class _InTorch(Features):
    """For a backbone that has been changed in ways that no engine runs."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def of_hashed(
        self,
        branch: Branch,
        learned: Tensors,
        windows: Iterable[tuple[bytes, Floats]],
        *,
        int8: bool = False,
    ) -> Iterator[Floats]:
        spectrograms = (branch.front_end.spectrogram(samples) for _, samples in windows)
        for batch in batched(spectrograms, self._encoder.rows):
            yield from self._encoder.features(np.stack(batch))


class Trials:
    def __init__(self, backbone: Transformer, results: Results, progress: Progress) -> None:
        self._backbone, self._results, self._progress = backbone, results, progress
        self._recipes: dict[Subject, Recipe] = {}

    def run(
        self,
        subject: Subject,
        method: Method,
        attention: Attention = "global",
        after: Trial | None = None,
    ) -> Trial:
        """`after` is a full fine-tuning whose weights this one starts from."""
        key = subject.identity, method.name, method.rate, attention, after and after.folder.name
        folder = self._results.folder(self._backbone.digest, *key)

        def train() -> dict[str, Any]:
            self._progress.say(f"{subject.name}: {method.name}, {attention} attention.")
            recipe = self._recipe(subject, method, folder)
            run, encoder = self._start(subject, method, attention, after, folder)
            plan, branches = run.plan, run.plan.branches
            if recipe:
                stages = Stages(run, branches, [{}], encoder)
                fit = stages.first(recipe, np.zeros_like(plan.sides.test))
            else:
                fit = fit_classifier(run, branches, [{}], folds=())
            (folder / _FILE).write_bytes(finish(run, fit)[0].to_bytes())
            if method == FULL:
                save_file(changing_state(encoder), folder / _WEIGHTS)
            windows = len(plan.examples.learnt(plan.sides.train))
            batch, epochs = (recipe.batch, recipe.epochs) if recipe else (encoder.rows, 1)
            return {
                "parameters": sum(parameter.numel() for parameter in encoder.learned()),
                "batch": batch,
                "steps": epochs * math.ceil(windows / batch),
            }

        trial = Trial(subject, method, folder, **self._results.recall(folder, train))
        for state in folder.glob("*.state"):
            state.unlink()
        return trial

    def revisit(self, earlier: Trial, later: Trial) -> dict[str, float]:
        """The earlier task's metrics, with its own head on the later trial's backbone."""
        folder = self._results.folder("revisit", earlier.folder.name, later.folder.name)

        def measure() -> dict[str, float]:
            run, _ = self._start(earlier.subject, FULL, "global", later, folder)
            return summarise(verdicts_on_test_set(run, earlier.file), earlier.file.head())

        return earlier.metrics if earlier == later else self._results.recall(folder, measure)

    def _start(
        self,
        subject: Subject,
        method: Method,
        attention: Attention,
        after: Trial | None,
        folder: Path,
    ) -> tuple[Run, Encoder]:
        plan, options = subject.plan, subject.options
        (branch,) = plan.branches
        profile = dataclasses.replace(profile_of(branch.graph), attention=attention)
        kind = "adapter" if method == ADAPTER else "linear"
        branch = branch.model_copy(update={"profile": profile, "kind": kind})
        encoder = method.encoder(self._backbone, branch.graph, options.device, options.seed)
        if after:
            encoder.load_state_dict(load_file(after.folder / _WEIGHTS))
        plan = dataclasses.replace(plan, branches=[branch])
        return Run(plan, _InTorch(encoder), folder, self._progress), encoder

    def _recipe(self, subject: Subject, method: Method, folder: Path) -> Recipe | None:
        """The adapter's, for every method, but for the rate. The paper has one rate for all."""
        if method.rate is None:
            return None
        if subject not in self._recipes:
            run, encoder = self._start(subject, ADAPTER, "global", None, folder)
            self._recipes[subject] = Stages(run, run.plan.branches, [{}], encoder).usual_recipe()
        recipe = self._recipes[subject]
        return dataclasses.replace(recipe, rate=method.rate) if recipe.scheduled else recipe

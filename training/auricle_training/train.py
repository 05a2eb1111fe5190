"""A training run from start to end: plan, learn, calibrate, measure, write."""

import dataclasses
import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from auricle.atomic import drafted
from auricle.audio.front_end import Floats
from auricle.backbones.backbone import Tensors
from auricle.backbones.find import Backbones
from auricle.task import self_check
from auricle.task.file import TaskFile
from auricle.task.head import Scored, lead
from auricle.task.manifest import Evidence, SelfCheck
from auricle.task.outputs import OUTPUTS
from auricle_training.data.clips import DataSet
from auricle_training.learn import anomaly, ridge
from auricle_training.learn.calibrate import class_directions, fit_temperature, usual_limit
from auricle_training.learn.encoders import Encoder, encoder_for
from auricle_training.learn.loop import Learner, Loop, balance
from auricle_training.learn.recipe import Recipe, fast_recipe, paper_recipe, sls_recipe
from auricle_training.learn.teacher import taught_targets
from auricle_training.measure.metrics import NORMAL, Verdict, headline, judge, recalls, summarise
from auricle_training.measure.report import write_report
from auricle_training.options import Options
from auricle_training.plan import Plan, make_plan
from auricle_training.prepare.disk_rows import DiskRows
from auricle_training.prepare.examples import Indices, TrainingSet
from auricle_training.progress import Progress

_RIDGE_GAIN = 10  # from ridge's scores, near 0 and 1, to logits
_MIN_TO_SET_LIMITS = 10  # validation clips
_ALWAYS_FAMILIAR = 0.1  # a cosine distance, well above what rounding can cause
_ALWAYS_STRONG = 0.99  # a score


def train(data: DataSet, options: Options, out: Path, progress: Progress) -> TaskFile:
    """Write the task file, with its report beside it. The same call resumes a killed run."""
    scratch = out.with_name(f"{out.name}.partial")
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        plan = make_plan(data, options, scratch, progress)
        encoder = make_encoder(plan, options)
        progress.say(_describe(plan, encoder))
        run = Run(plan, encoder, options, scratch, progress)
        file, verdicts = run.finish(run.learn(run.usual_recipe()))
        file.check(Backbones(plan.backbone))
        with drafted(out) as draft:
            draft.write_bytes(file.to_bytes())
    except BaseException:
        if not any(scratch.iterdir()):
            scratch.rmdir()
        raise
    shutil.rmtree(scratch)
    write_report(report_path(out), file.manifest, run.curves, verdicts)
    metrics = file.manifest.evidence.metrics
    progress.say(headline(metrics) if metrics else "No clip was held out, so accuracy is unknown.")
    return file


def report_path(out: Path) -> Path:
    return out.with_name(f"{out.name.removesuffix('.safetensors')}.html")


def make_encoder(plan: Plan, options: Options) -> Encoder:
    torch.manual_seed(options.seed)
    learned = plan.earlier.learned[0] if plan.earlier else None
    return encoder_for(plan.backbone, plan.manifest.graph, options.device, learned)


def _describe(plan: Plan, encoder: Encoder) -> str:
    front_end, profile = plan.manifest.front_end, plan.manifest.profile
    model = f"The SLS network, over {front_end.mels} mels x {front_end.frames} frames"
    if profile:
        model = (
            f"Stride {profile.stride[0]} x {profile.stride[1]}, {profile.depth} blocks, "
            f"{profile.attention} attention"
        )
    return (
        f"{len(plan.manifest.labels)} labels ({plan.manifest.output}); {plan.sides.description}.\n"
        f"Window {front_end.window_s:g} s at {front_end.sample_rate} Hz, band "
        f"{front_end.band_hz[0]:.0f} to {front_end.band_hz[1]:.0f} Hz, hop "
        f"{1000 * front_end.hop / front_end.sample_rate:.1f} ms, level {front_end.level}.\n"
        f"{model}, on {encoder.device}."
    )


class Run:
    def __init__(
        self, plan: Plan, encoder: Encoder, options: Options, scratch: Path, progress: Progress
    ) -> None:
        self.plan, self._options, self._scratch, self._progress = plan, options, scratch, progress
        self._encoder = encoder
        self._learned: Tensors = encoder.settle() if plan.manifest.kind == "adapter" else {}
        self._recipe: dict[str, Any] = {"method": options.method, "seed": options.seed}
        self.curves: list[dict[str, float]] = []

    def usual_recipe(self) -> Recipe | None:
        """None for the methods that fit a head alone."""
        manifest, epochs = self.plan.manifest, self._options.epochs
        if self._options.method in ("linear", "anomaly"):
            return None
        training_set = self._training_set(self.plan.sides.train)
        if manifest.profile is None:
            return sls_recipe(training_set, manifest.front_end, epochs)
        if manifest.profile.pooling == "class":
            return paper_recipe(manifest.front_end, epochs)
        return fast_recipe(training_set, manifest.front_end, self._encoder.features, epochs)

    def learn(self, recipe: Recipe | None) -> TaskFile:
        plan = self.plan
        windows = plan.examples.of(plan.sides.train, representative=True)
        if self._options.method == "anomaly":
            sample = np.sort(np.random.default_rng(0).permutation(windows)[: anomaly.MAX_WINDOWS])
            groups = plan.sides.groups[plan.examples.clip[sample]]
            normal = self._features(sample, "Listening")[range(len(sample))]
            head, limit = anomaly.fit_anomaly(normal, groups)
            return self._file(head, temperature=anomaly.TEMPERATURE, max_distance=limit)

        learner = self._train(recipe) if recipe else None
        features, targets = self._features(windows, "Fitting the head"), plan.targets(windows)
        centre, scale = ridge.moments(features)
        if learner is None:
            weight, bias = ridge.fit(features, centre, scale, targets, balance(targets))
            weight, bias = _RIDGE_GAIN * weight, _RIDGE_GAIN * (bias - 0.5)
        else:
            weight, bias = learner.head_over(centre, scale)
        directions = class_directions(features, centre, scale, targets)
        head = {
            "head.centre": centre,
            "head.scale": scale,
            "head.weight": weight,
            "head.bias": bias,
        }
        return self._file(head | {"head.examples": directions}, max_distance=2)

    def finish(self, file: TaskFile) -> tuple[TaskFile, list[Verdict]]:
        """Calibrate on the validation clips, then measure on the test clips if there are any."""
        plan, sides = self.plan, self.plan.sides
        measured = sides.measured
        windows = plan.examples.of(np.union1d(sides.validation, measured))
        stored = self._features(windows, "Measuring")

        def features(window: int) -> Floats:
            return stored[[int(np.searchsorted(windows, window))]][0]

        if file.head().supervised:
            file = self._calibrate(file, features)
        scored = zip(measured, self._score(file, features, measured), strict=True)
        head = file.head()
        verdicts = [judge(head, plan.clips[i], clip) for i, clip in scored]
        signal = plan.manifest.front_end.spectrogram(self_check.signal(plan.manifest.front_end))
        check = file.head().score(self._encoder.features(signal[None])[0])
        trained = (plan.clips[index].labels or (NORMAL,) for index in sides.train)
        side = "test" if len(sides.test) else "validation"
        notes = [sides.description, f"figures are from the {side} clips"] if verdicts else []
        if plan.earlier:
            notes.append("the task that this one started from may have seen the held-out clips")
        if plan.teacher:
            notes.append("the teacher may have seen the held-out clips")
        evidence = Evidence(
            metrics=summarise(verdicts, head) if verdicts else {},
            recall=recalls(verdicts),
            clips_per_class=Counter(label for labels in trained for label in labels),
            split="; ".join(notes) or sides.description,
            recipe=self._recipe,
            credit=self._options.credit,
            self_check=SelfCheck(signal=self_check.SIGNAL, scores=check.scores.tolist()),
        )
        return _with(file, evidence=evidence), verdicts

    def _train(self, recipe: Recipe) -> Learner:
        plan, options = self.plan, self._options
        training_set, validation = map(
            self._training_set, (plan.sides.train, plan.sides.validation)
        )
        if plan.teacher:
            clips, rows = np.unique(plan.examples.clip[training_set.windows], return_inverse=True)
            asked = [plan.clips[index] for index in clips]
            targets = taught_targets(plan.teacher, plan.manifest, asked, options, self._progress)
            training_set = dataclasses.replace(training_set, targets=targets[rows])
            recipe = dataclasses.replace(recipe, smoothing=0)  # the teacher's doubt stands in
            self._recipe["teacher"] = plan.teacher.manifest.task
        self._recipe |= dataclasses.asdict(recipe)
        self._progress.say(
            f"{recipe.epochs} epochs of {len(training_set.windows)} windows, in batches of "
            f"{recipe.batch}. Augmentation: {', '.join(recipe.augmentations) or 'none'}."
        )
        torch.manual_seed(options.seed)
        learner = Learner(self._encoder, len(plan.manifest.labels), recipe.tuned)
        # A saved state is used only by a run with the same audio, labels, start and settings.
        key = hashlib.sha256(f"{plan.examples.digest}{plan.manifest!r}{self._recipe}".encode())
        key.update(training_set.windows.tobytes() + training_set.targets.tobytes())
        for parameter in self._encoder.learned():
            key.update(parameter.detach().cpu().numpy().tobytes())
        loop = Loop(learner, recipe, plan.manifest.front_end, options.seed)
        loop.run(
            training_set,
            validation,
            self._scratch / f"{key.hexdigest()[:16]}.state",
            self._progress,
        )
        self.curves, self._learned = loop.curves, self._encoder.settle()
        return learner

    def _training_set(self, clips: Indices) -> TrainingSet:
        windows = self.plan.examples.of(clips, representative=True)
        exclusive = OUTPUTS[self.plan.manifest.output].exclusive
        return TrainingSet(self.plan.examples.power, windows, self.plan.targets(windows), exclusive)

    def _features(self, windows: Indices, title: str) -> DiskRows:
        encoder, compress = self._encoder, self.plan.manifest.front_end.compress
        features, starts = (
            DiskRows(self._scratch, encoder.width),
            range(0, len(windows), encoder.rows),
        )
        for start in self._progress.track(starts, title, len(starts)):
            power = self.plan.examples.power[windows[start : start + encoder.rows]]
            features.extend(encoder.features(compress(power)))
        return features

    def _file(self, head: Tensors, **changes: Any) -> TaskFile:
        tensors = {
            name: t.astype(np.float16 if t.ndim > 1 else np.float32) for name, t in head.items()
        }
        return _with(TaskFile(self.plan.manifest, tensors | self._learned), **changes)

    def _calibrate(self, file: TaskFile, features: Callable[[int], Floats]) -> TaskFile:
        head, training_set = file.head(), self._training_set(self.plan.sides.validation)
        logits = np.array([head.logits(features(window)) for window in training_set.windows])
        temperature = fit_temperature(
            logits, training_set.targets, exclusive=training_set.exclusive
        )
        file = _with(file, temperature=temperature)
        clips = filter(None, self._score(file, features, self.plan.sides.validation))
        labels = file.manifest.labels
        events = [clip for clip in clips if not labels[clip.scores.argmax()].background]
        if len(events) < _MIN_TO_SET_LIMITS:
            return file
        limit = max(usual_limit([clip.distance for clip in events]), _ALWAYS_FAMILIAR)
        if not training_set.exclusive:
            return _with(file, max_distance=limit)
        rest = np.full(len(labels) - 1, (1 - _ALWAYS_STRONG) / (len(labels) - 1))
        least = -usual_limit([-lead(clip.scores) for clip in events])
        strong = lead(np.r_[_ALWAYS_STRONG, rest])
        return _with(file, max_distance=limit, min_lead=min(least, strong))

    def _score(
        self, file: TaskFile, features: Callable[[int], Floats], clips: Indices
    ) -> list[Scored | None]:
        examples, head = self.plan.examples, file.head()
        heard: defaultdict[int, list[Scored]] = defaultdict(list)
        for window in examples.of(clips):
            heard[examples.clip[window]].append(
                head.score(features(window), examples.loudness[window])
            )
        return [head.combine(heard[i]) for i in clips]


def _with(file: TaskFile, **changes: Any) -> TaskFile:
    return TaskFile(type(file.manifest).model_validate(dict(file.manifest) | changes), file.tensors)

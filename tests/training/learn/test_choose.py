"""A run with no flags, with tiny backbones in place of the built-in ones."""

import zlib
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

import auricle
from auricle import defaults
from auricle.task.file import TaskFile
from auricle_training import train
from auricle_training.learn.choose.branches import Quality, choose_branches
from auricle_training.learn.choose.speeds import try_speeds
from auricle_training.learn.features import Features
from auricle_training.learn.fit import Run, fit_classifier
from auricle_training.learn.network.stages import Stages
from auricle_training.progress import Progress
from tests.makers import noise, random_joined
from tests.training.sounds import BEEPS, beep, hiss, write

PITCHES = 250, 500, 750, 1000


@pytest.fixture(autouse=True)
def built_in(backbone, whisper, monkeypatch):
    monkeypatch.setattr(defaults, "VIT_S", str(backbone.folder))
    monkeypatch.setattr(defaults, "WHISPER", str(whisper.folder))


@pytest.fixture
def brief(monkeypatch):
    """Lets a few clips try an adapter, by a recipe with these changes."""

    def patch(**changes):
        usual = Stages.usual_recipe
        monkeypatch.setattr(train, "_MIN_HELD_OUT", 1)
        monkeypatch.setattr(train, "_MIN_MISTAKES", 1)
        monkeypatch.setattr(
            Stages, "usual_recipe", lambda x: replace(usual(x), epochs=1, **changes)
        )

    return patch


def random_row(samples, width):
    return np.random.default_rng([zlib.crc32(samples), width]).standard_normal(width, np.float32)


def depths(branches):
    return [(branch.backbone.name, branch.profile.depth) for branch in branches]


def test_an_easy_task_gets_the_cheapest_branch_and_no_adapter(run, folder, hear):
    file = run(folder(BEEPS, 20), backbone=None)
    assert (depths(file.manifest.branches), file.manifest.kind) == ([("whispering", 1)], "linear")
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)


@pytest.mark.parametrize(
    ("early", "late", "vit", "chosen"),
    [
        ((0, 1), (0, 1), (0, 1), [("whispering", 1)]),
        ((), (0, 1), (0,), [("whispering", 2)]),
        ((), (), (0, 1), [("tiny", 6)]),
        ((0,), (), (1,), [("tiny", 5), ("whispering", 1)]),
    ],
)
def test_the_cheapest_branches_that_hear_the_labels_are_chosen(
    plan, folder, tmp_path, early, late, vit, chosen
):
    """A label is two bits, and each part of a backbone hears the bits that are named."""

    class Hearing:
        def of_hashed(self, branch, learned, windows, int8):
            width = planned.backbones[branch.graph.backbone].features(branch.graph)
            parts = [vit] if branch.backbone.name == "tiny" else [early, late]
            for _, samples in windows:
                label = round(np.abs(np.fft.rfft(samples)).argmax() / PITCHES[0]) - 1
                row = random_row(samples, width)
                for part, bits in zip(row.reshape(len(parts), 2, -1), parts, strict=True):
                    for bit in bits:
                        part[bit] += 20 * (label >> bit & 1)
                yield row

    planned = plan(folder({str(hz): beep(hz) for hz in PITCHES}, 20), backbone=None)
    found = choose_branches(Run(planned, Hearing(), tmp_path, Progress()))
    assert depths(found) == chosen
    assert {x.profile.pooling for x in found} == {"neurons" if len(chosen) > 1 else "statistics"}


@pytest.mark.parametrize(("most", "pooling"), [(1000, "neurons"), (5, "statistics")])
def test_an_earlier_task_stops_pooling_neurons_when_the_windows_are_too_many(
    plan, folder, backbone, whisper, tmp_path, monkeypatch, most, pooling
):
    monkeypatch.setattr("auricle_training.learn.choose.branches._NEURON_WINDOWS", most)
    earlier = random_joined(backbone, whisper, labels=list(BEEPS))
    (path := tmp_path / "earlier").write_bytes(earlier.to_bytes())
    planned = plan(
        folder(BEEPS, 5), start_from=path, backbone=[str(backbone.folder), str(whisper.folder)]
    )

    first, second = choose_branches(Run(planned, None, tmp_path, Progress()))

    assert (first, second.profile.pooling) == (earlier.manifest.branches[0], pooling)


@pytest.mark.parametrize("lacking", [None, "a second branch", "negatives", "one label a clip"])
def test_only_a_joined_task_with_negatives_learns_overlapping_clips(
    run, folder, backbone, whisper, tmp_path, monkeypatch, lacking
):
    joined, negatives = lacking != "a second branch", lacking != "negatives"
    both = {"low,high": lambda seed: beep(300)(seed) + beep(3000)(seed)}
    sounds = BEEPS | (both if lacking == "one label a clip" else {})
    monkeypatch.setattr(train, "add_overlaps", spy := Mock(wraps=train.add_overlaps))
    options = {"negatives": (write(tmp_path / "hiss.wav", noise(4)),) if negatives else ()}
    if joined:
        earlier = random_joined(backbone, whisper, labels=list(BEEPS))
        (path := tmp_path / "earlier").write_bytes(earlier.to_bytes())
        options |= {"start_from": path, "backbone": [str(backbone.folder), str(whisper.folder)]}

    file = run(folder(sounds, 5), method="linear", **options)

    assert spy.called == (lacking is None)
    assert (file.manifest.output == "sigmoid") == (lacking == "one label a clip")


@pytest.mark.parametrize(
    ("ranges_hz", "kept"), [([(300, 900), (2000, 5000)], True), ([(900, 920), (1000, 1020)], False)]
)
def test_copies_at_other_speeds_are_learnt_unless_a_label_means_a_pitch(
    plan, folder, tmp_path, ranges_hz, kept
):
    class Pitch:
        def of_hashed(self, branch, learned, windows, int8):
            width = planned.backbones[branch.graph.backbone].features(branch.graph)
            for _, samples in windows:
                hz = np.abs(np.fft.rfft(samples)).argmax()
                near = np.log(hz / np.geomspace(250, 6000, width)) / 0.02
                yield np.exp(-(near**2)).astype(np.float32) + 0.1 * random_row(samples, width)

    def between(low, high):
        return lambda seed: beep(np.random.default_rng(seed).uniform(low, high))(seed)

    planned = plan(folder({str(low): between(low, high) for low, high in ranges_hz}, 15))
    run, examples = Run(planned, Pitch(), tmp_path, Progress()), planned.examples
    fit = partial(fit_classifier, run, planned.branches, planned.learned, range(5))
    before, count = fit(), len(examples.windows)

    assert (try_speeds(run, before, fit) is not before) == kept
    assert len(examples.table.clip) == count + 60 * kept
    examples.add_variation(0, mined := hiss()(0))
    np.testing.assert_array_equal(*examples.samples([len(examples.windows) - 1]), mined)


def test_no_copies_are_tried_where_the_labels_differ_in_length(run, folder, said, monkeypatch):
    monkeypatch.setattr(train, "choose_branches", lambda run: run.plan.branches)
    run(folder({"short": hiss(0.3), "long": hiss(1)}), backbone=None, method="adapter", epochs=1)
    assert "Training for" in said.text and "Faster and slower" not in said.text


def test_a_joined_task_tries_other_speeds_before_its_adapter(run, folder, hear, said, monkeypatch):
    monkeypatch.setattr(train, "choose_branches", lambda run: run.plan.branches)
    file = run(folder(BEEPS, 10), backbone=None, method="adapter", epochs=1)
    assert said.text.index("Faster and slower") < said.text.index("Training for")
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)


@pytest.mark.parametrize(
    ("accuracy", "loss", "beats"), [(0.898, 0.32, True), (0.88, 0.32, False), (0.92, 0.4, False)]
)
def test_a_clearly_lower_loss_wins_unless_accuracy_clearly_falls(accuracy, loss, beats):
    assert Quality(accuracy, loss).beats(Quality(0.899, 0.41)) == beats


def test_length_plays_no_part_in_the_choice(run, folder, said):
    run(folder({"short": hiss(0.3), "long": hiss(1)}, 30), backbone=None, method="linear")
    tried = [line for line in said.text.splitlines() if "loss" in line]
    assert len(tried) == 4 and all(float(line.split()[-1]) > 0.5 for line in tried)


def test_a_usable_file_comes_first_and_stays_if_the_adapter_does_not_help(
    run, folder, brief, hear, said, tmp_path
):
    class Dies(Progress):
        def say(self, message):
            if message.startswith("Training for"):
                raise KeyboardInterrupt

    brief(rate=0)
    data = folder({"a": hiss(), "b": hiss()}, 20)
    with pytest.raises(KeyboardInterrupt):
        run(data, Dies())
    usable = TaskFile.from_bytes((tmp_path / "task.safetensors").read_bytes())
    assert hear(usable, hiss()(0)).label == "a"

    assert run(data).to_bytes() == usable.to_bytes()
    assert "dropped" in said.text


def test_a_notebook_is_promised_no_file_that_an_interrupt_would_delete(
    folder, brief, monkeypatch, capsys
):
    def interrupted(*_):
        raise KeyboardInterrupt

    brief()
    monkeypatch.setattr(Stages, "__init__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        auricle.train(folder({"a": hiss(), "b": hiss()}, 20), "task")
    assert "can be used from now on" not in capsys.readouterr().err


def test_an_adapter_that_helps_is_kept(run, folder, brief, hear, monkeypatch):
    def deaf_unless_adapted(self, branch, learned, windows, int8=False):
        width = self.engine.backbones[branch.graph.backbone].features(branch.graph)
        return (
            real(self, branch, learned, windows)
            if learned
            else (random_row(x, width) for _, x in windows)
        )

    brief()
    real = Features.of_hashed
    monkeypatch.setattr(Features, "of_hashed", deaf_unless_adapted)

    file = run(folder(BEEPS, 20))

    assert file.manifest.kind == "adapter"
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)


@pytest.mark.parametrize(("method", "loud"), [("linear", True), ("anomaly", False)])
def test_only_a_classifier_pools_by_loudness(plan, folder, method, loud):
    planned = plan(folder({"normal": beep(300), "fault": beep(900)}), method=method, backbone=None)
    assert [x.profile.loud for x in planned.branches] == [loud, loud]

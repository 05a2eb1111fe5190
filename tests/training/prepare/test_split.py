from pathlib import Path

import numpy as np
import pytest

from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.plan import make_plan
from auricle_training.prepare.split import related, split
from tests.makers import noise, tone, wav
from tests.training.sounds import hiss


def sides_of(clips, seed=0):
    return split(clips, np.eye(len(clips), dtype=np.float32), seed, np.zeros(len(clips), bool))


@pytest.mark.parametrize("seed", range(3))
def test_a_speaker_or_a_recording_stays_on_one_side(seed):
    speakers = [Clip(Path(f"s{i}.wav"), ("ab"[i % 2],), group=f"s{i // 6}") for i in range(120)]
    cuts = [Clip(Path(f"r{i // 5}.wav"), ("c",), i, i + 1) for i in range(50)]
    clips = speakers + cuts

    sides = sides_of(clips, seed)

    homes = {(clip.group or clip.path, fold) for clip, fold in zip(clips, sides.fold, strict=True)}
    assert len(homes) == 30
    for fold in range(5):
        labels = sorted(clips[i].labels[0] for i in np.flatnonzero(sides.fold == fold))
        assert labels == list("a" * 12 + "b" * 12 + "c" * 10)


def test_training_clips_that_share_a_group_with_the_test_set_are_left_out():
    clips = [
        Clip(Path(f"{i}.wav"), ("a",), group=str(i % 10), split=None if i else "test")
        for i in range(30)
    ]
    sides = sides_of(clips)

    assert np.flatnonzero(~sides.train).tolist() == [0, 10, 20]
    assert "2 left out" in sides.description


def test_a_quieter_copy_under_another_name_is_the_same_recording(folder, backbone, said, tmp_path):
    data = folder(
        {"a": lambda seed: tone(300, hiss=0.2, seed=seed), "b": lambda seed: noise(seed=seed)}
    )
    (data / "a" / "copy.wav").write_bytes(wav(tone(300, hiss=0.2, seed=3) / 4))

    plan = make_plan(read_data(data), Options("t", backbone=str(backbone.folder)), tmp_path, said)

    group = {
        f"{c.labels[0]}/{c.path.stem}": g
        for c, g in zip(plan.examples.clips, plan.sides.groups, strict=True)
    }
    assert group["a/copy"] == group["a/3"]
    assert len(set(group.values())) == 24


def test_a_clip_joins_every_recording_that_it_resembles():
    angles = np.radians([0, 30, 15, 90])  # only the third is near both of the first two
    clips = [Clip(Path(f"{i}.wav"), ("a",)) for i in range(4)]
    first, second, third, other = related(clips, np.c_[np.cos(angles), np.sin(angles)])
    assert first == second == third != other


def test_a_label_with_two_recordings_has_them_in_two_folds():
    clips = [Clip(Path(f"{i}.wav"), ("rare" if i < 2 else "common",)) for i in range(22)]
    for seed in range(20):
        sides = sides_of(clips, seed)
        assert sides.checkable.all() and 0 in sides.fold[:2]


def test_very_short_clips_are_not_taken_for_copies(folder, plan):
    sides = plan(folder({"a": hiss(0.05), "b": hiss(0.05)}, 5), window_s=2).sides
    assert len(set(sides.groups)) == 10

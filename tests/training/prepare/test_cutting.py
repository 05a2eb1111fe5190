import errno
import tempfile

import numpy as np
import pytest

from auricle.audio.presets import fast_front_end
from auricle.errors import BadData, BadSetting
from auricle_training.data.clips import Clip
from auricle_training.prepare.cutting import cut_clips
from auricle_training.progress import Progress
from tests.makers import noise, scene, wav
from tests.training.sounds import BEEPS, annotate, beep, hiss, write


@pytest.fixture
def cut(tmp_path):
    """For each (label, start, end) in a ramp of 10 s: its windows' starts, in seconds."""
    path = write(tmp_path / "ramp.wav", np.linspace(0, 1, 160_000))

    def cut(*events):
        clips = [Clip(path, (label,), start, end) for label, start, end in events]
        cuts = cut_clips(clips, fast_front_end(16_000, 1), (), Progress(), "")
        found = [[*(window.samples for window in x.windows), *x.shifted] for x in cuts]
        assert {len(samples) for each in found for samples in each} == {16_000}
        return [[round(10 * float(samples[0]), 3) for samples in each] for each in found]

    return cut


def test_an_event_is_cut_with_the_audio_around_it_at_varied_offsets(cut):
    ((whole, *shifted),) = cut(("a", 5, 5.3))
    assert 4.3 <= whole <= 5
    assert len(shifted) == 3 and all(4.2 < start < 5.1 for start in shifted)
    assert np.ptp([whole, *shifted]) > 0.3


def test_an_event_at_an_edge_or_longer_than_the_window_gets_full_windows(cut):
    first, last, long = cut(("a", 0, 0.2), ("a", 9.9, 10.5), ("a", 3, 5.5))
    assert (first[0], last[0], long) == (0, 9, [3, 4, 4.5])


def test_a_stretch_of_background_is_cut_to_its_end(tmp_path):
    stretch = Clip(write(tmp_path / "ramp.wav", np.linspace(0, 1, 160_000)), ("quiet",), 2, 4.9)
    cuts = list(cut_clips([stretch], fast_front_end(16_000, 1), {"quiet"}, Progress(), ""))
    assert [(x.clip.start_s, x.clip.end_s) for x in cuts] == [(2, 3), (3, 4), (3.9, 4.9)]
    assert cuts[-1].windows[0].samples[-1] == pytest.approx(0.49, abs=1e-3)


def test_a_window_keeps_clear_of_another_labels_event(cut):
    beside_another = cut(("a", 5, 5.3), ("b", 5.4, 7))[0]
    beside_its_own = cut(("a", 5, 5.3), ("a", 5.4, 7))[0]
    assert np.mean(beside_another) < np.mean(beside_its_own)


def test_boxes_drawn_at_random_on_noise_are_not_learnt(run, tmp_path):
    random = np.random.default_rng(0)
    for seed in range(6):
        boxes = [(x, x + random.uniform(0.2, 0.7), "cuckoo") for x in random.uniform(0, 39, 15)]
        annotate(tmp_path / "data" / f"{seed}.wav", noise(40, seed=seed), boxes)
    metrics = run(tmp_path / "data", method="linear").manifest.evidence.metrics
    assert metrics["balanced_accuracy"] == pytest.approx(0.5, abs=0.1)


def test_real_events_are_learnt_wherever_they_lie_in_a_window(run, hear, tmp_path):
    for seed in range(4):
        beeps = [(700, start, start + 0.6) for start in (0, 4, 8, 11.4)]
        events = [(start, end, "cuckoo") for _, start, end in beeps]
        annotate(tmp_path / "data" / f"{seed}.wav", scene(12, *beeps, seed=seed), events)

    file = run(tmp_path / "data", method="linear")

    assert {hear(file, scene(1, (700, x, x + 0.6), seed=9)).label for x in (0, 0.2, 0.4)} == {
        "cuckoo"
    }
    assert {hear(file, noise(seconds, seed=9)).label for seconds in (0.3, 1, 1.5)} == {"background"}


def test_length_alone_gives_no_label_away(run, folder):
    file = run(folder({"short": hiss(0.3), "long": hiss(1.5)}, 60), method="linear")
    assert file.manifest.evidence.metrics["accuracy"] == pytest.approx(0.5, abs=0.1)


def test_a_sound_keeps_its_label_at_the_other_labels_length(run, folder, hear):
    sounds = {"high": beep(3000, seconds=0.3), "low": beep(300, seconds=1.5)}
    file = run(folder(sounds), method="linear")
    for label, hz in ("high", 3000), ("low", 300):
        assert {hear(file, beep(hz, seconds=s)(999)).label for s in (0.3, 0.8, 1.5)} == {label}


def test_negatives_become_background_and_lie_under_the_labels(run, folder, hear, tmp_path):
    for seed in range(3):
        write(tmp_path / "other" / f"{seed}.wav", noise(6, seed=seed))

    file = run(folder(BEEPS), method="linear", negatives=(tmp_path / "other",))

    evidence = file.manifest.evidence
    assert evidence.clips_per_class == {"high": 12, "low": 12, "background": 18}
    assert evidence.metrics["background_windows_ok"] == 0
    assert hear(file, noise(3, seed=99)).status == "background"
    assert hear(file, beep(300)(999) + noise(level=0.2, seed=99)).label == "low"


def test_one_label_is_enough_with_negatives_that_are_not_in_the_data(plan, folder, tmp_path):
    data, other = folder({"low": beep(300)}, 3), write(tmp_path / "other.wav", noise(3))
    assert [x.name for x in plan(data, negatives=(other,)).labels] == ["background", "low"]
    with pytest.raises(BadData, match="both in the data and in --negatives"):
        plan(data, negatives=(data,))


def test_a_label_named_like_background_is_announced_and_can_be_an_event(plan, folder, said):
    data = folder({"low": beep(300), "noise": hiss()}, 2)
    assert not any(x.background for x in plan(data, foreground=("noise",)).labels)
    assert not said.text
    assert [x.background for x in plan(data).labels] == [False, True]
    assert "'noise' is background" in said.text


def test_the_label_background_needs_no_announcement(plan, folder, said):
    data = folder({"low": beep(300), "background": hiss()}, 2)
    assert [x.background for x in plan(data).labels] == [True, False]
    assert not said.text


def test_a_full_temporary_folder_is_not_blamed_on_a_clip(plan, folder, said, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(BadSetting, match="TMPDIR"):
        plan(folder(BEEPS, 2))
    assert not said.text


def test_what_is_amiss_in_a_file_is_said_once(run, measure, folder, said):
    data, stale = folder(BEEPS, 3), bytearray(wav(beep(300)(50)))
    stale[4:8], stale[40:44] = (136).to_bytes(4, "little"), (100).to_bytes(4, "little")
    (data / "low" / "stale.wav").write_bytes(stale)
    warning = "stale.wav: The file holds more audio than its header states"

    file = run(data, method="linear")
    assert said.text.count(warning) == 1
    measure(file, data)
    assert said.text.count(warning) == 2


def test_a_clip_shorter_than_any_that_was_learnt_keeps_its_label(run, folder, hear):
    def hum(seed, seconds=2):
        return noise(seconds, seed=seed) + beep(300, seconds=seconds, level=0.1)(seed)

    file = run(folder({"hum": hum, "hiss": hiss(2)}, 20), method="linear")

    assert {hear(file, hum(seed, 0.7)).label for seed in range(900, 905)} == {"hum"}
    assert {hear(file, noise(0.7, seed=seed)).label for seed in range(900, 905)} == {"hiss"}


def test_a_short_clip_of_normal_sound_is_no_anomaly(run, folder, hear):
    file = run(folder({"pump": beep(300)}, 30) / "pump", method="anomaly")
    labels = [hear(file, beep(300, seconds=0.8)(seed)).label for seed in range(900, 910)]
    assert labels.count("normal") >= 8
    assert hear(file, beep(900, seconds=0.8)(999)).label == "anomaly"

import tracemalloc

import numpy as np
import pytest

from auricle import Local
from auricle.analysis.events import Tracker
from auricle.audio.floor import SLICES
from auricle.errors import BadRequest
from auricle.task.head import Scored
from tests.makers import BEEPS, HIGH, LOW, RUMBLE_HZ, noise, random_task, scene, tone, wav


def spans(found):
    return [(event.label, event.start_s, event.end_s) for event in found.events]


def near(*events):
    return [(x, pytest.approx(a, abs=0.1), pytest.approx(b, abs=0.1)) for x, a, b in events]


def recording(seconds, *events):
    return wav(scene(seconds, *((BEEPS.get(x, RUMBLE_HZ), a, b) for x, a, b in events)))


@pytest.fixture(scope="module")
def local(backbone, beeps, tmp_path_factory):
    local = Local(tmp_path_factory.mktemp("store"), backbone=str(backbone.folder))
    local.publish(beeps)
    return local


def test_each_event_is_found_once_at_its_time(listener):
    # At the very start, across a window's edge, beside another, and at the very end.
    events = (LOW, 0, 1.2), (HIGH, 4.8, 5.2), (LOW, 6.1, 6.5), (HIGH, 11.7, 12.1)
    found = listener.detect(recording(12.1, *events), "beeps")
    assert spans(found) == near(*events)
    assert (found.task, found.version, found.duration_s, found.warnings) == ("beeps", 1, 12.1, [])


def test_neighbouring_hits_merge_and_distant_ones_do_not(local):
    audio = recording(10, (LOW, 2, 2.2), (LOW, 2.7, 2.9), (LOW, 6, 6.3))
    assert spans(local.detect(audio, "beeps")) == near((LOW, 2, 2.9), (LOW, 6, 6.3))


def test_a_sound_that_lasts_does_not_become_the_floor(local):
    assert spans(local.detect(recording(30, (LOW, 3, 27)), "beeps")) == near((LOW, 3, 27))


def test_a_background_label_makes_no_event(local):
    audio = recording(9, ("background", 2, 2.6), (HIGH, 6, 6.4))
    assert spans(local.detect(audio, "beeps")) == near((HIGH, 6, 6.4))


@pytest.mark.parametrize("slope", [0, 0.5, 1])
@pytest.mark.parametrize("hum", [0, 0.05])
def test_steady_noise_makes_no_event_though_the_task_would_label_it(local, backbone, slope, hum):
    local.publish(random_task(backbone, "eager").to_bytes())
    spectrum = np.fft.rfft(noise(60))
    samples = np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)), 1200) ** slope)
    audio = wav(0.003 * samples / samples.std() + tone(50, 60, level=hum, hiss=0))
    found = local.detect(audio, "eager")
    assert not found.events and "keep_steady" in found.warnings[0]
    assert local.detect(audio[:100_000], "eager", keep_steady=True).events


@pytest.mark.parametrize("muted_s", [(0, 1), (0, 15), (5, 10)])
def test_noise_makes_no_event_after_a_muted_input(local, backbone, muted_s):
    local.publish(random_task(backbone, "eager").to_bytes())
    samples = scene(20, (700, 18.5, 19))
    samples[16_000 * muted_s[0] : 16_000 * muted_s[1]] = 0
    first = local.detect(wav(samples), "eager", threshold=0.01).events[0]
    assert first.start_s == pytest.approx(18.5, abs=0.1)


def test_a_short_or_loud_sound_in_digital_silence_is_an_event(local):
    silence, faint, long = np.zeros(32_000), scene(1, (700, 0, 1)) / 100, scene(6, (4000, 0, 6))
    audio = wav(np.concatenate([silence, faint, silence, long, silence]))
    assert spans(local.detect(audio, "beeps")) == near((LOW, 2, 3), (HIGH, 5, 11))


def test_noise_that_mostly_rounds_to_zero_makes_no_event(local, backbone):
    local.publish(random_task(backbone, "eager").to_bytes())
    assert not local.detect(wav(noise(10, level=0.14 / 2**15)), "eager", threshold=0.01).events


def test_digital_silence_makes_no_event_and_no_warning(local):
    found = local.detect(wav(np.zeros(48_000)), "beeps")
    assert found.events == found.warnings == []
    assert not local.detect(wav(tone(700, 0.001)), "beeps").events


def test_an_anomaly_that_is_steady_throughout_is_an_event(local, backbone):
    task = random_task(backbone, "faults", labels="ab", output="anomaly", max_distance=1e-3)
    local.publish(task.to_bytes())
    assert spans(local.detect(wav(tone(440, 6)), "faults")) == near(("b", 0, 6))


def test_a_request_overrides_thresholds(listener):
    def labels(threshold):
        audio = recording(8, (LOW, 2, 2.4), (HIGH, 5, 5.4))
        return [e.label for e in listener.detect(audio, "beeps", threshold=threshold).events]

    assert labels(1) == []
    assert labels({LOW: 1}) == [HIGH]
    assert labels({"*": 1, LOW: 0.5}) == [LOW]
    for wrong, cause in [({"cat": 0.5}, "no label 'cat'"), (50, "at most 1"), (np.nan, "over 0")]:
        with pytest.raises(BadRequest, match=cause):
            labels(wrong)


def test_labels_of_a_multi_label_task_overlap(backbone):
    tracker = Tracker(random_task(backbone, output="sigmoid").head(), np.full(3, 0.5), 0)
    events = []
    for hop in range(16):
        scores = np.array([0.9 * (hop < 12), 0.9 * (hop >= 4), 0.4])
        events += tracker.add(Scored(scores, 0, 1), np.ones(SLICES), hop / 4 + 1)
    events += tracker.finish()
    assert [(e.label, e.start_s, e.end_s) for e in events] == [("a", 0, 3.25), ("b", 1.5, 4.75)]


def test_memory_does_not_grow_with_the_recording(local):
    def peak(minutes):
        audio = wav(np.tile(scene(60, (700, 9, 9.4)), minutes))
        tracemalloc.start()
        assert len(local.detect(audio, "beeps").events) == minutes
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(6) < 1.2 * peak(1)

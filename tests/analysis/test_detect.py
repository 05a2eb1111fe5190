import tracemalloc
from functools import partial

import numpy as np
import pytest

from auricle import Local
from auricle.analysis.events import Tracker
from auricle.analysis.votes import Basis, Hop, Vote
from auricle.api.operating_point import EventRequest
from auricle.audio.floor import STEP
from auricle.errors import BadRequest
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import TaskRules
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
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
    head = random_task(backbone, output="sigmoid").head()
    tracker, events = Tracker(head, np.full(3, 0.5), EventRequest()), []
    for hop in range(16):
        scores = np.array([0.9 * (hop < 12), 0.9 * (hop >= 4), 0.4])
        vote = Vote(scores, Basis.SOUND, [Scored(scores, 0, 1)], 1)
        events += tracker.add(Hop(hop * STEP, np.ones((STEP, 1)), vote, 4))
    events += tracker.finish()
    assert [(e.label, e.start_s, e.end_s) for e in events] == [("a", 0, 3), ("b", 1, 4)]


def test_memory_does_not_grow_with_the_recording(local):
    def peak(minutes):
        audio = wav(np.tile(scene(60, (700, 9, 9.4)), minutes))
        tracemalloc.start()
        assert len(local.detect(audio, "beeps").events) == minutes
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(6) < 1.2 * peak(1)


def with_rules(data, **rules):
    file = TaskFile.from_bytes(data)
    manifest = file.manifest.model_copy(update={"events": TaskRules(**rules)})
    return TaskFile(manifest, file.tensors).to_bytes()


CALLS = [(LOW, 2 + 0.9 * n, 2.3 + 0.9 * n) for n in range(10)]


def test_the_files_rules_part_close_calls_and_a_request_overrides_them(listener, beeps):
    rules = {"keep_steady": False, "max_gap_s": 1, "labels": {LOW: {"max_gap_s": 0.3}}}
    listener.publish(with_rules(beeps, **rules), "calls")
    audio = recording(14, *CALLS)
    assert spans(listener.detect(audio, "calls")) == near(*CALLS)
    assert spans(listener.detect(audio, "calls", max_gap_s=0.8)) == near((LOW, 2, 10.4))
    assert not listener.detect(audio, "calls", min_duration_s=0.5).events
    for options in {}, {"max_gap_s": 0.8}, {"keep_steady": True, "keep_uncertain": True}:
        live = listener.stream([audio[44:]], "calls", sample_rate=16_000, **options)
        streamed = [(x.label, x.start_s, x.end_s) for x in live if x.type == "event"]
        assert sorted(streamed) == sorted(spans(listener.detect(audio, "calls", **options)))
    for wrong in {"min_windows": 5}, {"max_gap_s": -1}, {"edge_db": np.nan}, {"gap": 1}:
        with pytest.raises(BadRequest, match=next(iter(wrong))):
            listener.detect(audio, "calls", **wrong)


def test_quieter_sound_between_calls_is_a_pause(local):
    samples = scene(8, (700, 4, 4.3), (700, 4.9, 5.2))
    samples[68_800:78_400] += tone(700, 0.6, level=0.1, hiss=0)  # 14 dB under them
    find = partial(local.detect, wav(samples), "beeps", max_gap_s=0.3)
    assert spans(find()) == near((LOW, 4, 5.2))
    assert spans(find(edge_db=10)) == near((LOW, 4, 4.3), (LOW, 4.9, 5.2))


@pytest.mark.parametrize(("agreeing", "covering", "events"), [(1, 4, 0), (2, 4, 1), (1, 1, 1)])
@pytest.mark.parametrize(("stored", "asked"), [(None, 2), (2, None), (3, 2)])
def test_enough_windows_must_agree_where_there_are_so_many(
    backbone, agreeing, covering, events, stored, asked
):
    head = random_task(backbone, events=TaskRules(min_windows=stored)).head()
    tracker = Tracker(head, np.full(3, 0.6), EventRequest(min_windows=asked))
    sure, unsure = Scored(np.array([0.9, 0.1, 0]), 0, 1), Scored(np.array([0.5, 0.5, 0]), 0, 1)
    voters = [sure] * agreeing + [unsure] * (covering - agreeing)
    vote = Vote(np.array([0.8, 0.2, 0]), Basis.SOUND, voters, covering)
    hop = Hop(0, np.ones((STEP, 1)), vote, 1)
    assert len([*tracker.add(hop), *tracker.finish()]) == events


@pytest.mark.parametrize(
    "events", [[(0, 0.5)], [(0, 2.5)], [(0, 0.8), (0.9, 1.6), (1.7, 2.5)]], ids=str
)
def test_a_short_clip_is_not_its_own_floor(local, events):
    end = events[-1][1]
    audio = recording(end, *((LOW, *times) for times in events))
    found = local.detect(audio, "beeps", keep_steady=False, keep_uncertain=True)
    assert spans(found) == near((LOW, 0, end))


def test_uncertain_events_come_only_on_request(listener, backbone):
    listener.publish(random_task(backbone, "wary", max_distance=1e-3).to_bytes())
    audio = recording(8, (LOW, 4, 4.5))
    found = listener.detect(audio, "wary")
    assert not found.events and "keep_uncertain" in found.warnings[0]
    asked = listener.detect(audio, "wary", keep_uncertain=True)
    assert {event.status for event in asked.events} == {"uncertain"} and not asked.warnings


@pytest.fixture(scope="module")
def hum(local, backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hum")
    for seed in range(24):
        label, sounds = ("hum", [(300, 0, 1)]) if seed % 2 else ("background", [])
        (folder / label).mkdir(exist_ok=True)
        (folder / label / f"{seed}.wav").write_bytes(wav(scene(1, *sounds, seed=seed)))
    options = Options("hum", method="linear", backbone=str(backbone.folder))
    out = tmp_path_factory.mktemp("out") / "hum"
    local.publish(train(read_data(folder), options, out, Progress()).to_bytes())


@pytest.mark.parametrize("times", [(0, 20), (0, 14), (6, 20), (1, 17)])
def test_a_task_that_has_learnt_its_background_is_believed_over_the_floor(local, hum, times):
    (event,) = local.detect(wav(scene(20, (300, *times))), "hum").events
    assert (event.start_s, event.end_s) == pytest.approx(times, abs=0.3)


def test_a_floor_that_is_background_is_heard_now_and_then_unless_it_changes(local, hum):
    def heard(samples, **options):
        messages = local.stream([samples], "hum", sample_rate=16_000, **options)
        return [x.end_s for x in messages if x.type == "window" and x.predictions and x.end_s > 3]

    floor = scene(20)
    assert np.diff(heard(floor)).tolist() == [4] * 3
    assert len(heard(floor, keep_steady=True)) == 68
    floor[160_000:] *= 0.3
    assert 11 in heard(floor)


def test_a_request_can_bring_the_floor_back(local, hum):
    assert not local.detect(wav(scene(20)), "hum").events
    assert not local.detect(wav(scene(20, (300, 0, 20))), "hum", keep_steady=False).events


def test_rules_must_fit_their_file(backbone):
    with pytest.raises(ValueError, match="format 1"):
        random_task(backbone, format=1, events=TaskRules())
    with pytest.raises(ValueError, match="label that the task lacks"):
        random_task(backbone, events=TaskRules(labels={"absent": {}}))


def test_a_blip_does_not_shorten_a_steady_event(backbone):
    tracker, events = Tracker(random_task(backbone).head(), np.full(3, 0.5), EventRequest()), []
    heard = Scored(np.array([0.9, 0.1, 0]), 0, 1)
    for hop in range(6):
        blip = hop == 3
        vote = Vote(heard.scores, Basis.SOUND if blip else Basis.STEADY, [heard], 4)
        events += tracker.add(Hop(hop * STEP, np.eye(STEP, 1) * blip, vote, 9))
    assert [(e.start_s, e.end_s) for e in (*events, *tracker.finish())] == [(0, 1.5)]

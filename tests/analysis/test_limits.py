import json
import tracemalloc
from itertools import product

import numpy as np
import pytest
from pydantic_core import to_json

from auricle import Local
from auricle.analysis import limits
from auricle.audio.front_end import MAX_WINDOW
from auricle.audio.presets import fast_front_end
from auricle.backbones.sls import Sls
from auricle.errors import BadTaskFile, TooLarge
from auricle.model.profile import Profile
from auricle.task.file import TaskFile
from auricle.task.manifest import MAX_LABELS, Evidence
from auricle_training.options import RATES, WINDOWS_S
from tests.makers import noise, random_task, wav, with_front_end

MANY = [str(number) for number in range(MAX_LABELS)]


@pytest.fixture
def local(backbone, tmp_path):
    return Local(tmp_path, backbone=backbone.folder)


@pytest.fixture
def publish(local, backbone):
    return lambda task, **fields: local.publish(random_task(backbone, task, **fields).to_bytes())


def with_peak(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_manifest_that_asks_for_too_much_work_is_refused(local, publish, backbone):
    with pytest.raises(BadTaskFile, match="frames x fft"):
        local.publish(with_front_end(random_task(backbone), frames=2048, fft=2**15).to_bytes())
    with pytest.raises(BadTaskFile, match="header holds over"):
        publish("a", evidence=Evidence(recipe={"notes": [[]] * 250_000}))


def test_a_branch_may_not_pool_too_many_features(publish, monkeypatch):
    monkeypatch.setattr("auricle.backbones.transformer.MAX_FEATURES", 8 * 32)  # this one is narrow
    with pytest.raises(BadTaskFile, match="may pool at most"):
        publish("a", profile=Profile((16, 16), "global", "rows", (5, 6)))


def test_escapes_hide_no_values_in_a_header():
    header = json.dumps({"__metadata__": {"auricle": json.dumps([0] * 500_000)}})
    data = header.replace(",", r"\u002c").encode()
    with pytest.raises(BadTaskFile, match="header holds over"):
        TaskFile.from_bytes(len(data).to_bytes(8, "little") + data)


def test_training_stays_well_under_the_limit_on_ffts(backbone, whisper):
    rates = *RATES, 16_000, 44_100, 192_000, 330_000
    purposes = "default", "fast", "paper"
    for each, rate, purpose in product((backbone, whisper, Sls()), rates, purposes):
        for window_s in each.fixed_windows_s(purpose) or np.geomspace(*WINDOWS_S, 40):
            front_end = each.front_end(window_s, rate, purpose)
            assert 4 * front_end.frames * front_end.fft <= max(2**23, 32 * front_end.window)


def test_decoded_audio_does_not_wait_for_another_tasks_long_window(local, publish):
    publish("usual")
    publish("slow", front_end=fast_front_end(1000, MAX_WINDOW / 1000))
    audio = wav(samples := np.zeros(400 * 48_000, np.float32), 48_000)
    found, peak = with_peak(lambda: local.classify_many(audio, ["slow", "usual"]))
    assert [len(x.result.segments) for x in found] == [1, 400]
    assert peak < samples.nbytes / 4


def test_windows_that_are_too_large_together_are_refused(local, publish):
    for task, rate in {"a": 384_000, "b": 384_000, "c": 192_000}.items():
        publish(task, front_end=fast_front_end(rate, 10))
    assert all(x.result for x in local.classify_many(wav(noise()), ["a", "b"]))
    with pytest.raises(TooLarge, match="Name fewer tasks"):
        local.classify_many(wav(noise()), ["a", "c"])
    with pytest.raises(TooLarge, match="Name fewer tasks"):
        list(local.stream([noise()], ["a", "c"], sample_rate=16_000))


def test_a_stream_takes_a_limited_number_of_labels_that_fire_together(local, publish):
    for task in "abc":
        publish(task, labels=MANY, output="sigmoid")
    with pytest.raises(TooLarge, match="labels in all"):
        list(local.stream([noise()], list("abc"), sample_rate=16_000))


@pytest.mark.parametrize("width", [4, 200])
def test_a_reply_stays_within_its_bytes_however_short_the_files(local, publish, monkeypatch, width):
    monkeypatch.setattr(limits, "MAX_REPLY_BYTES", most := 10_000_000)
    publish("a", labels=[name.rjust(width, "\1") for name in MANY[:500]])
    files = [wav(noise(0.01))] * 64
    found, peak = with_peak(lambda: local.classify_many(files, "a", top_k=500))
    assert found[0].result and "Lower top_k" in found[-1].error.message
    assert most / 2 < peak + 2 * len(to_json(found)) < most


def test_a_day_of_one_second_windows_is_allowed_by_default(local, backbone):
    file = random_task(backbone, labels=[f"label-{n:06}" for n in range(12)])
    assert limits.Allowance([local.engine.load(file)], 5).next_file_s() >= 24 * 3600


def test_long_labels_leave_room_for_fewer_events(backbone):
    usual, long = (random_task(backbone, labels=["a", x]).manifest for x in ("dog", "\1" * 200))
    assert limits.most_events(long) < limits.most_events(usual) == 200_000

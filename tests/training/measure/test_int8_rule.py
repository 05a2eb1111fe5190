import numpy as np
import pytest

from auricle_training.measure.int8 import measure_int8

OUTPUTS = pytest.mark.parametrize("output", ["softmax", "sigmoid", "anomaly"])


def clips(output, count, noise, seed, lead=3.0):
    """Logits in floats and in int8, and the truth. The right label leads by about `lead`."""
    random = np.random.default_rng(seed)
    labels = 2 if output == "anomaly" else 10
    truth = np.eye(labels, dtype=bool)[random.integers(labels, size=count)]
    floats = random.normal(size=truth.shape) + lead * (
        2 * truth - 1 if output == "sigmoid" else truth
    )
    int8 = floats + random.normal(0, noise, truth.shape)
    if output == "anomaly":
        floats, int8 = floats - floats[:, :1], int8 - int8[:, :1]
    return floats, int8, truth


def record(output, *arrays, **options):
    return measure_int8(output, *arrays, ["scales"], **options)


def noise_that_changes(share, output, lead):
    def changed(noise):
        return 1 - record(output, *clips(output, 20_000, noise, 0, lead)).same

    guess = 0.1
    for _ in range(4):
        guess *= (share / changed(guess)) ** 0.8
    return guess


@OUTPUTS
def test_many_clips_pass_with_one_answer_in_a_hundred_changed(output):
    noise = noise_that_changes(0.01, output, 2.5)
    passed = [record(output, *clips(output, 1600, noise, seed, 2.5)).passed for seed in range(40)]
    assert np.mean(passed) >= 0.8


@OUTPUTS
@pytest.mark.parametrize("count", [20, 60, 400])
def test_a_task_that_would_lose_answers_seldom_passes_by_luck(output, count):
    noise = noise_that_changes(0.025, output, 2.5)
    records = [record(output, *clips(output, count, noise, seed, 2.5)) for seed in range(200)]
    assert np.mean([x.passed for x in records]) <= 0.03
    assert count > 60 or np.mean([x.same == 1 for x in records]) > 0.1  # counting would be fooled


@OUTPUTS
def test_few_clips_pass_only_if_they_are_far_from_changing(output):
    assert record(output, *clips(output, 30, 0.05, 0, lead=8)).passed
    assert not record(output, *clips(output, 10, 0.05, 0, lead=8)).passed


def test_a_shift_away_from_the_alarm_counts_though_every_clip_is_normal():
    floats = np.stack([np.zeros(200), np.linspace(-0.4, -0.1, 200)], 1)
    found = record("anomaly", floats, floats - [0, 0.1], [[True, False]] * 200)
    assert found.same == 1
    assert not found.passed


def test_a_rare_label_may_not_be_lost():
    truth = np.eye(2, dtype=bool)[[0] * 995 + [1] * 5]
    int8 = np.where(truth[:, 1:], [1, 0], truth)
    found = record("softmax", truth, int8, truth)
    assert (found.same, found.accuracy_lost, found.passed) == (0.995, 0.5, False)


def test_a_sigmoid_task_is_judged_at_its_own_thresholds():
    floats, truth = np.linspace(2.9, 3.1, 100)[:, None], np.ones((100, 1), bool)
    assert record("sigmoid", floats, floats - 0.05, truth).passed
    assert not record("sigmoid", floats, floats - 0.05, truth, thresholds=[0.95]).passed


def test_logits_that_overflow_or_no_scales_never_pass():
    floats, int8, truth = clips("softmax", 100, 0, 0)
    assert record("softmax", floats, int8, truth).passed
    assert not record("softmax", floats, int8 * np.nan, truth).passed
    assert not measure_int8("softmax", floats, int8, truth, [None]).passed

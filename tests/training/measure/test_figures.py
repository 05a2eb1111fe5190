from dataclasses import replace
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest

from auricle.task.head import Scored
from auricle.task.manifest import Evidence, Label
from auricle_training.data.clips import Clip
from auricle_training.learn.calibrate import (
    best_threshold,
    fit_sigmoids,
    fit_temperature,
    usual_limit,
)
from auricle_training.measure.metrics import headline, judge, recalls, summarise, with_interval
from tests.makers import random_task


def test_calibration_finds_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 5, (5000, 4))
    targets = random.multinomial(1, softmax(logits / 2.5, axis=1))
    assert fit_temperature(logits, targets) == pytest.approx(2.5, rel=0.05)


def test_about_one_new_clip_in_twenty_is_unfamiliar():
    random = np.random.default_rng(0)
    limits = [usual_limit(list(random.random(99))) for _ in range(300)]
    assert 1 - np.mean(limits) == pytest.approx(0.05, abs=0.005)


def verdicts(head, truths, scores):
    pairs = zip(truths, scores, strict=True)
    return [judge(head, Clip(Path(), x), Scored(row, 0, 1), {"normal"}) for x, row in pairs]


def test_calibration_finds_each_labels_shift():
    random = np.random.default_rng(0)
    logits, shifts = random.normal(0, 4, (20_000, 3)), np.array([2, 0, -3])
    targets = 1.0 * (random.random(logits.shape) < expit((logits + shifts) / 2))
    temperature, found = fit_sigmoids(logits, targets)
    assert temperature == pytest.approx(2, rel=0.05)
    np.testing.assert_allclose(found, shifts, atol=0.15)


def test_a_rare_labels_threshold_has_the_best_f1():
    random = np.random.default_rng(0)
    truth = random.random(2000) < 0.03
    scores = expit(random.normal(-3, 0.7, 2000) + 2.2 * truth)

    def f1(threshold):
        return 2 * truth[scores >= threshold].sum() / (truth.sum() + (scores >= threshold).sum())

    assert f1(best_threshold(scores, truth)) == max(map(f1, scores)) > f1(0.5) + 0.3


def test_map_and_f1_follow_their_definitions_and_leave_out_background(backbone):
    names, random = ["a", "b", "hum"], np.random.default_rng(0)
    labels = [Label(name=x, threshold=0.6, background=x == "hum") for x in names]
    file = random_task(backbone, output="sigmoid")
    head = replace(file, manifest=file.manifest.model_copy(update={"labels": labels})).head()
    truth = random.random((200, 3)) < [0.1, 0.4, 0]
    truth[:, 2] = ~truth.any(1)
    scores = expit(random.normal(size=truth.shape) + truth * [1, 2, 9]).round(1)  # with ties
    truths = [tuple(np.array(names)[row].tolist()) for row in truth]

    metrics = summarise(verdicts(head, truths, scores), head)

    columns = list(zip(scores.T, truth.T, strict=True))[:2]
    areas = [np.mean([has[x >= score].mean() for score in x[has]]) for x, has in columns]
    f1s = [harmonic_mean([has[x >= 0.6].mean(), (x[has] >= 0.6).mean()]) for x, has in columns]
    assert metrics["mean_average_precision"] == pytest.approx(np.mean(areas))
    assert metrics["f1"] == pytest.approx(np.mean(f1s))


def test_auc_is_the_share_of_pairs_in_order_though_scores_round_to_1(backbone):
    head = random_task(
        backbone, labels=["normal", "anomaly"], output="anomaly", max_distance=1
    ).head()
    random, faulty = np.random.default_rng(0), np.arange(90) < 30
    odds = (random.normal(0, 40, 90) + 50 * faulty).round(-1) + 1
    truths = [("worn",) if x else ("normal",) for x in faulty]

    metrics = summarise(verdicts(head, truths, softmax(np.c_[0 * odds, odds], axis=1)), head)

    order = np.sign(odds[faulty, None] - odds[~faulty])
    assert metrics["auc"] == pytest.approx((order.mean() + 1) / 2)
    assert metrics["detection_rate"] == pytest.approx((odds[faulty] > 0).mean())
    assert metrics["false_alarm_rate"] == pytest.approx((odds[~faulty] > 0).mean())


def test_missing_a_rare_label_leads_with_half_and_not_with_nine_in_ten(backbone):
    head = random_task(backbone, labels="ab").head()
    judged = verdicts(head, [("a",)] * 20 + [("b",)] * 2, np.tile([0.9, 0.1], (22, 1)))
    evidence = Evidence(metrics=summarise(judged, head), recall=recalls(judged))
    assert headline(evidence).startswith("Balanced accuracy 50.0%")


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (1, 1), (3, 10), (0, 40), (399, 400)])
def test_an_interval_is_scipys_wilson_interval(hits, count):
    figures = with_interval("x", hits / count, count)
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert (figures["x_low"], figures["x_high"]) == pytest.approx(tuple(expected))

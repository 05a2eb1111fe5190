import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import zscore

from auricle_training.learn import ridge
from auricle_training.learn.calibrate import fit_temperature, usual_limit


def test_calibration_finds_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 5, (5000, 4))
    targets = random.multinomial(1, softmax(logits / 2.5, axis=1))
    assert fit_temperature(logits, targets) == pytest.approx(2.5, rel=0.05)


def test_about_one_new_clip_in_twenty_is_unfamiliar():
    random = np.random.default_rng(0)
    limits = [usual_limit(list(random.random(99))) for _ in range(300)]
    assert 1 - np.mean(limits) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("count", [1500, 1100], ids=["over features", "over rows"])
def test_ridge_solves_the_weighted_least_squares_problem(count):
    random, width = np.random.default_rng(0), 20 if count == 1500 else 1200
    features = random.normal(3, 2, (count, width)).astype(np.float32)
    targets, weights = random.random((count, 3), np.float32), 0.5 + random.random(count, np.float32)
    rows, kept = np.arange(count), random.random(count) < 0.8
    z = ridge.Standardised([features], rows)

    weight, bias = ridge.Ridge(z, rows, targets, weights).fit(kept)

    root = np.sqrt(weights[kept])[:, None]
    design = np.c_[zscore(features) / width**0.5, np.ones(count)][kept] * root
    design = np.vstack([design, np.eye(width + 1) * ridge.PENALTY**0.5])
    wanted = np.vstack([targets[kept] * root, np.zeros((width + 1, 3))])
    expected = np.linalg.lstsq(design, wanted)[0]
    np.testing.assert_allclose(np.c_[weight * width**0.5, bias].T, expected, atol=1e-3)
